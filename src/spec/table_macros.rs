//! Turns the lists in `table.rs` into code.
//!
//! Each option is written once there, with its type and its help. These macros make its builder method, its entry for
//! the front ends, and its field in `JoinSpec`, so the three cannot drift apart.

/// The builder method for an option of a type.
macro_rules! setter {
    ($(#[$doc:meta])+ $name:ident: Columns) => {
        $(#[$doc])+
        ///
        /// Each call adds one column.
        pub fn $name(self, column: impl Into<String>) -> Self {
            self.appended(stringify!($name), column.into())
        }
    };
    ($(#[$doc:meta])+ $name:ident: SqlItems) => {
        $(#[$doc])+
        ///
        /// Each call adds to those before.
        pub fn $name(self, items: impl Into<String>) -> Self {
            self.appended(stringify!($name), items.into())
        }
    };
    ($(#[$doc:meta])+ $name:ident: Dates) => {
        $(#[$doc])+
        ///
        /// Any type that prints as such a date will do.
        pub fn $name(self, dates: impl IntoIterator<Item = impl ToString>) -> Self {
            self.set(stringify!($name), dates.into_iter().map(|date| date.to_string()))
        }
    };
    ($(#[$doc:meta])+ $name:ident: ListOf<$length:ty>) => {
        $(#[$doc])+
        pub fn $name(self, lengths: impl IntoIterator<Item = impl Into<Span>>) -> Self {
            self.set(stringify!($name), lengths.into_iter().map(|length| length.into().0))
        }
    };
    ($(#[$doc:meta])+ $name:ident: Suffixes) => {
        $(#[$doc])+
        pub fn $name(self, a: impl Into<String>, b: impl Into<String>) -> Self {
            self.with(stringify!($name), vec![a.into(), b.into()])
        }
    };
    ($(#[$doc:meta])+ $name:ident: $(Column)? $(NewColumn)? $(Sql)? $(Zone)?) => {
        $(#[$doc])+
        pub fn $name(self, value: impl Into<String>) -> Self {
            self.with(stringify!($name), vec![value.into()])
        }
    };
    ($(#[$doc:meta])+ $name:ident: $(Length)? $(Distance)? $(CalendarLength)? $(CalendarDistance)? $(Timeout)?) => {
        $(#[$doc])+
        pub fn $name(self, value: impl Into<Span>) -> Self {
            self.with(stringify!($name), vec![value.into().0])
        }
    };
    ($(#[$doc:meta])+ $name:ident: Switch) => { setter!($(#[$doc])+ $name: OneOf<bool>); };
    ($(#[$doc:meta])+ $name:ident: Rows) => { setter!($(#[$doc])+ $name: OneOf<usize>); };
    ($(#[$doc:meta])+ $name:ident: Unit) => { setter!($(#[$doc])+ $name: OneOf<TimeUnit>); };
    ($(#[$doc:meta])+ $name:ident: OneOf<$value:ty>) => {
        $(#[$doc])+
        pub fn $name(self, value: $value) -> Self {
            self.with(stringify!($name), vec![value.to_string()])
        }
    };
}

/// Makes `JOIN_OPTIONS`, the builder methods of `JoinOptions`, and `JoinSpec` with its parser.
macro_rules! option_table {
    (
        for_each_side {$(
            $(#[doc = $side_help:literal])+
            $sided:ident, $of_a:ident, $of_b:ident: $side_type:ident $(, for $($side_kind:ident)|+)?;
        )+}
        $(
            $(#[doc = $help:literal])+
            $name:ident: $type:ident $(<$word:ident>)? $(, for $($kind:ident)|+)?;
        )+
    ) => {
        /// Every option of every join.
        pub const JOIN_OPTIONS: &[JoinOption] = &[
            $(JoinOption {
                is_sided: true,
                ..JoinOption::of::<$side_type>(
                    stringify!($sided),
                    concat!($($side_help, "\n"),+),
                    &[$($(JoinKind::$side_kind),+)?],
                )
            },)+
            $(JoinOption::of::<$type $(<$word>)?>(
                stringify!($name),
                concat!($($help, "\n"),+),
                &[$($(JoinKind::$kind),+)?],
            ),)+
        ];

        impl JoinOptions {
            $(
                setter!($(#[doc = $side_help])+ $sided: $side_type);
                setter!(#[doc = concat!("`", stringify!($sided), "` for A alone.")] $of_a: $side_type);
                setter!(#[doc = concat!("`", stringify!($sided), "` for B alone.")] $of_b: $side_type);
            )+
            $(setter!($(#[doc = $help])+ $name: $type $(<$word>)?);)+
        }

        /// The value of each option that can be given for one side.
        #[derive(Debug, Clone)]
        pub(crate) struct SideSpec {
            $(pub $sided: <$side_type as OptionType>::Value,)+
        }

        /// The value of each option, under its name.
        #[derive(Debug, Clone)]
        pub(crate) struct JoinSpec {
            pub kind: JoinKind,
            pub sides: PerSide<SideSpec>,
            $(pub $name: <$type $(<$word>)? as OptionType>::Value,)+
        }

        impl JoinSpec {
            /// Each option's value in a form that is the same however it was spelled.
            pub(crate) fn values(&self) -> Vec<(String, String)> {
                let mut values = vec![$((stringify!($name).to_owned(), format!("{:?}", self.$name)),)+];
                for side in Side::BOTH {
                    $(values.push((side.option(stringify!($sided)), format!("{:?}", self.sides[side].$sided)));)+
                }
                values
            }

            pub(super) fn parse(kind: JoinKind, options: &JoinOptions) -> Result<Self, OptionError> {
                let side = |side| -> Result<_, OptionError> {
                    Ok(SideSpec {
                        $($sided: $side_type::parse(options.given_for(side, stringify!($sided)))?,)+
                    })
                };
                Ok(Self {
                    kind,
                    $($name: <$type $(<$word>)?>::parse(options.given(stringify!($name)))?,)+
                    sides: PerSide::try_from_fn(side)?,
                })
            }
        }
    };
}

/// Makes `JoinKind`.
macro_rules! join_kinds {
    ($(#[doc = $about:literal] $kind:ident = $name:literal, $method:ident, $example:literal;)+) => {
        choice! {
            /// Which join.
            JoinKind {
                $(#[doc = $about] $kind = $name,)+
            }
        }

        impl JoinKind {
            pub(crate) fn about(self) -> &'static str {
                match self {
                    $(Self::$kind => $about.trim(),)+
                }
            }

            /// The arguments of a command that shows the join.
            pub(crate) fn example(self) -> &'static str {
                match self {
                    $(Self::$kind => $example,)+
                }
            }
        }
    };
}

pub(super) use {join_kinds, option_table, setter};
