//! Makes an Avro schema that refers to other registered schemas stand alone.
//!
//! Avro defines a named type where it is first used. So the first mention of each referred name is replaced by its
//! definition, and later mentions find it there.

use std::collections::HashMap;

use serde_json::Value;

/// `definitions` are by their full names, and `namespace` is that of the enclosing record.
pub(super) fn define_in(
    schema: &mut Value,
    namespace: &str,
    definitions: &mut HashMap<String, Value>,
) {
    match schema {
        Value::String(name) => {
            let in_namespace = definitions.remove(&format!("{namespace}.{name}"));
            if let Some(definition) = in_namespace.or_else(|| definitions.remove(name)) {
                *schema = definition;
                define_in(schema, "", definitions);
            }
        }
        Value::Array(parts) => parts
            .iter_mut()
            .for_each(|part| define_in(part, namespace, definitions)),
        Value::Object(members) => {
            let text = |member| members.get(member).and_then(Value::as_str);
            let in_name = text("name").and_then(|name| Some(name.rsplit_once('.')?.0));
            let namespace = in_name
                .or(text("namespace"))
                .unwrap_or(namespace)
                .to_owned();
            for member in ["type", "fields", "items", "values"] {
                if let Some(part) = members.get_mut(member) {
                    define_in(part, &namespace, definitions);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_first_mention_of_a_type_defines_it() {
        let colour = json!({"type": "enum", "name": "shop.Colour", "symbols": ["Colour"]});
        let order = |first| {
            let fields = json!([{"name": "Colour", "type": ["null", first]}, {"name": "b", "type": "shop.Colour"}]);
            json!({"type": "record", "name": "Order", "namespace": "shop", "fields": fields})
        };
        let mut schema = order(json!("Colour"));
        define_in(
            &mut schema,
            "",
            &mut [("shop.Colour".to_owned(), colour.clone())].into(),
        );
        assert_eq!(schema, order(colour));
    }
}
