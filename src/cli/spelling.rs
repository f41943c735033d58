//! The library names options as SQL and Python do. The command spells them as flags.

pub(super) fn dashed(option: &str) -> String {
    option.replace('_', "-")
}

pub(super) fn as_flag(option: &str) -> String {
    match option {
        "header=false" => "--no-header".to_owned(),
        "header=true" => "--header".to_owned(),
        _ => format!("--{}", dashed(option).replace('=', " ")),
    }
}
