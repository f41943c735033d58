//! Numbers in place of texts, for `count(DISTINCT text)` without a lower bound.
//!
//! DataFusion would give each key a large buffer, and its own copy of each text. Here each text has one number for all
//! keys. A checkpoint stores the texts themselves, since the numbers mean nothing to another run.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, ListArray, UInt32Array};
use arrow::datatypes::{DataType, Field, UInt32Type};
use datafusion::common::Result;

use crate::columnar::{KeyIds, strict_cast};

pub(super) struct NumberedTexts {
    data_type: DataType,
    numbers: KeyIds,
    /// By number.
    texts: Vec<Option<Box<[u8]>>>,
    text_bytes: usize,
}

impl NumberedTexts {
    pub fn new(data_type: &DataType) -> Self {
        Self {
            data_type: data_type.clone(),
            numbers: KeyIds::default(),
            texts: Vec::new(),
            text_bytes: 0,
        }
    }

    pub fn numbers_of(&mut self, texts: &ArrayRef) -> Result<ArrayRef> {
        let mut numbers = Vec::new();
        self.numbers.assign(texts, &mut numbers)?;
        self.texts.resize(self.numbers.limit(), None);
        let bytes = strict_cast(texts, &DataType::BinaryView)?;
        for (number, text) in numbers.iter().zip(bytes.as_binary_view()) {
            if let (known @ None, Some(text)) = (&mut self.texts[*number as usize], text) {
                *known = Some(text.into());
                self.text_bytes += text.len();
            }
        }
        Ok(Arc::new(UInt32Array::new(
            numbers.into(),
            texts.logical_nulls(),
        )))
    }

    /// The type of a key's texts in a checkpoint.
    pub fn list_type(&self) -> DataType {
        DataType::new_list(self.data_type.clone(), true)
    }

    pub fn lists_of_numbers(&mut self, lists: &ArrayRef) -> Result<ArrayRef> {
        with_items(lists, |texts| self.numbers_of(texts))
    }

    pub fn lists_of_texts(&self, lists: &ArrayRef) -> Result<ArrayRef> {
        with_items(lists, |numbers| {
            let text = |number: Option<u32>| self.texts[number? as usize].as_deref();
            let texts =
                BinaryArray::from_iter(numbers.as_primitive::<UInt32Type>().iter().map(text));
            Ok(strict_cast(&texts, &self.data_type)?)
        })
    }

    pub fn heap_bytes(&self) -> usize {
        self.numbers.heap_bytes() + size_of_val(self.texts.as_slice()) + self.text_bytes
    }
}

fn with_items(
    lists: &ArrayRef,
    change: impl FnOnce(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (_, offsets, items, nulls) = lists.as_list::<i32>().clone().into_parts();
    let items = change(&items)?;
    let field = Field::new_list_field(items.data_type().clone(), true);
    Ok(Arc::new(ListArray::try_new(
        Arc::new(field),
        offsets,
        items,
        nulls,
    )?))
}
