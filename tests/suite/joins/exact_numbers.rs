//! An expression gives the same numbers however its columns were read. The oracle computes with fractions.

use fastrand::Rng;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{ToPrimitive, Zero};

use crate::process::Folder;
use crate::support::random::pick;

const COLUMNS: [&str; 3] = ["x", "y", "z"];
const ROWS: usize = 12;
/// The most that one rounding to a float changes a number by, as a share of it.
const ROUNDING: f64 = f64::EPSILON / 2.0;

enum Expr {
    Column(usize),
    Literal(&'static str),
    Binary(Box<Expr>, &'static str, Box<Expr>),
}

fn fraction(text: &str) -> BigRational {
    let places = text
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    BigRational::new(
        text.replace('.', "").parse().unwrap(),
        BigInt::from(10).pow(places as u32),
    )
}

/// An exact value, and how far from it floats may come out.
#[derive(Clone)]
struct Expected {
    value: BigRational,
    error: f64,
}

impl Expected {
    fn size(&self) -> f64 {
        self.value.to_f64().unwrap().abs()
    }

    /// Where floats take part, each step rounds once more. An exact operand is first rounded to one.
    fn apply(&self, op: &str, other: &Self) -> Self {
        let (a, b) = (&self.value, &other.value);
        let [ea, eb] = [self, other].map(|operand| operand.error.max(operand.size() * ROUNDING));
        let (value, error) = match op {
            "+" => (a + b, ea + eb),
            "-" => (a - b, ea + eb),
            "*" => (a * b, self.size() * eb + other.size() * ea),
            "/" => (
                a / b,
                (ea + (a / b).to_f64().unwrap().abs() * eb) / other.size(),
            ),
            "//" => {
                return Self {
                    value: (a / b).trunc(),
                    error: 0.0,
                };
            }
            _ => (a % b, 0.0),
        };
        let rounding = value.to_f64().unwrap().abs() * ROUNDING;
        let error = match (self.error + other.error == 0.0, op) {
            (true, "/") => rounding,
            (true, _) => 0.0,
            (false, _) => error + rounding + f64::MIN_POSITIVE,
        };
        Self { value, error }
    }
}

impl Expr {
    fn random(rng: &mut Rng, leaves: usize) -> Self {
        let leaf = |rng: &mut Rng| match rng.u8(..5) {
            0 => Self::Literal(pick(rng, &["2", "60", "0.1", "1.25"])),
            _ => Self::Column(rng.usize(..COLUMNS.len())),
        };
        // No leaf is zero. A whole quotient or a remainder of rounded floats could jump, so they take leaves too.
        let (left, op, right) = match (leaves, rng.u8(..8)) {
            (1, _) => return leaf(rng),
            (2, 0 | 1) => (leaf(rng), pick(rng, &["//", "%"]), leaf(rng)),
            (_, 2 | 3) => (Self::random(rng, leaves - 1), "/", leaf(rng)),
            _ => {
                let left = rng.usize(1..leaves);
                (
                    Self::random(rng, left),
                    pick(rng, &["+", "-", "*", "*"]),
                    Self::random(rng, leaves - left),
                )
            }
        };
        Self::Binary(left.into(), op, right.into())
    }

    fn sql(&self) -> String {
        match self {
            Self::Column(column) => COLUMNS[*column].to_owned(),
            Self::Literal(text) => (*text).to_owned(),
            Self::Binary(left, op, right) => format!("({} {op} {})", left.sql(), right.sql()),
        }
    }

    fn expected(&self, row: &[String], has_floats: bool) -> Expected {
        match self {
            Self::Column(column) => {
                let value = fraction(&row[*column]);
                let error = if has_floats {
                    value.to_f64().unwrap().abs() * ROUNDING
                } else {
                    0.0
                };
                Expected { value, error }
            }
            Self::Literal(text) => Expected {
                value: fraction(text),
                error: 0.0,
            },
            Self::Binary(left, op, right) => left
                .expected(row, has_floats)
                .apply(op, &right.expected(row, has_floats)),
        }
    }
}

/// The cells are whole, have a few places, or have the digits that a float left.
fn cell(rng: &mut Rng, sort: u64) -> String {
    let (sign, whole) = (pick(rng, &["", "", "-"]), rng.u32(1..900));
    match sort {
        0 => format!("{sign}{whole}"),
        1 => format!("{sign}{}.{}", whole / 10, rng.u32(1..100)),
        _ => format!("{sign}{}", f64::from(whole) * 0.1 + 0.02),
    }
}

/// What the join gives for each row of B, and the two before it: the row's own value, their sum and their mean.
fn run(folder: &Folder, b: &str, aggregates: &str, flags: &str, way: &str) -> Vec<String> {
    let join = format!("--time t --lower -2 --upper 0 --aggregates '{aggregates}' {flags} -q");
    folder.write("b.csv", b);
    match way {
        "whole" => folder.run(&format!("aggregate a.csv b.csv {join}")).rows(),
        "piped" => folder
            .feed(&format!("aggregate a.csv - {join} --sorted"), b)
            .rows(),
        _ => {
            _ = std::fs::remove_dir_all(folder.path().join("state"));
            let job = format!(
                "aggregate a.csv b.csv {join} --sorted --checkpoint state -o out.csv --force"
            );
            folder.write(
                "b.csv",
                &b[..=b.match_indices('\n').nth(ROWS - 3).unwrap().0],
            );
            folder.run(&job).ok();
            folder.write("b.csv", b);
            folder.run(&format!("{job} --finish")).ok();
            folder
                .read("out.csv")
                .lines()
                .skip(1)
                .map(str::to_owned)
                .collect()
        }
    }
}

fn expected_items(expr: &Expr, window: &[Vec<String>], has_floats: bool) -> [Expected; 3] {
    let values = Vec::from_iter(window.iter().map(|row| expr.expected(row, has_floats)));
    let exactly = |value| Expected { value, error: 0.0 };
    let mut sum = values
        .iter()
        .fold(exactly(BigRational::zero()), |sum, value| {
            sum.apply("+", value)
        });
    // Floats are added in an order of the join's choosing, and so are products with over 44 places.
    if sum.error > 0.0
        || expr.sql().matches('*').count() > 1 && window[0][0].len() > 9
        || expr.sql().matches('*').count() > 3
    {
        sum.error += 3.0 * ROUNDING * values.iter().map(Expected::size).sum::<f64>();
    }
    let mean = sum.apply(
        "/",
        &exactly(BigRational::from_integer(values.len().into())),
    );
    [values[values.len() - 1].clone(), sum, mean]
}

#[test]
fn an_expression_gives_the_same_numbers_in_every_type_and_every_way_of_reading() {
    let times = String::from_iter((0..ROWS).map(|t| format!("{t}\n")));
    let folder = Folder::new(&[("a.csv", &format!("t\n{times}"))]);
    for seed in 0..6 {
        let (rng, sort) = (&mut Rng::with_seed(seed), seed % 3);
        let mut rows =
            Vec::from_iter((0..ROWS).map(|_| Vec::from(COLUMNS.map(|_| cell(rng, sort)))));
        if sort == 2 {
            // A live input takes its places from its first rows.
            rows[0] = vec!["0.30000000000000004".to_owned(); COLUMNS.len()];
        }
        let exprs = Vec::from_iter((0..12).map(|number| Expr::random(rng, 2 + number % 4)));
        let items = exprs.iter().enumerate().map(|(number, expr)| {
            format!(
                "last_value({0}) AS v{number}, sum({0}) AS s{number}, avg({0}) AS m{number}",
                expr.sql()
            )
        });
        let aggregates = Vec::from_iter(items).join(", ");

        // Whole numbers are also written as decimals, and decimals are also read as floats.
        let endings: &[_] = if sort == 0 {
            &[("", ""), (".00", ""), (".0", "--floats")]
        } else {
            &[("", ""), ("", "--floats")]
        };
        for (ending, flags) in endings {
            let line = |(t, row): (usize, &Vec<String>)| {
                format!("{t},{}{ending}\n", row.join(&format!("{ending},")))
            };
            let b = format!(
                "t,{}\n{}",
                COLUMNS.join(","),
                String::from_iter(rows.iter().enumerate().map(line))
            );
            for way in ["whole", "piped", "checkpoint"] {
                let lines = run(&folder, &b, &aggregates, flags, way);
                assert_eq!(lines.len(), ROWS);
                for (t, line) in lines.iter().enumerate() {
                    let window = &rows[t.saturating_sub(2)..=t];
                    let items = exprs.iter().flat_map(|expr| {
                        expected_items(expr, window, !flags.is_empty()).map(|item| (expr, item))
                    });
                    for ((expr, expected), found) in items.zip(line.split(',').skip(1)) {
                        let miss = (found.parse::<f64>().unwrap()
                            - expected.value.to_f64().unwrap())
                        .abs();
                        assert!(
                            miss <= 2.0 * expected.error + 1e-15 * expected.size(),
                            "seed {seed}, {way} {flags}: {} over {window:?} is {found}, not {:?}",
                            expr.sql(),
                            expected.value.to_f64()
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn a_condition_picks_the_same_pairs_whole_and_live() {
    let a = "t,qty,price,fee\n1,3.5,19.99,0.035\n";
    let folder = Folder::new(&[("a.csv", a), ("b.csv", "t,total\n1,70.0000001\n2,70.00\n")]);
    let join = "b.csv --time t --within 5 --condition 'qty * price + fee = total' -q";
    assert_eq!(
        folder.run(&format!("window a.csv {join}")).rows(),
        ["1,3.5,19.99,0.035,2,70"]
    );
    assert_eq!(
        folder.feed(&format!("window - {join} --sorted"), a).rows(),
        ["1,3.5,19.99,0.035,2,70"]
    );
}

#[test]
fn the_spare_places_of_a_live_input_are_not_written() {
    let folder = Folder::new(&[("a.csv", "t\n2\n")]);
    let join = "aggregate a.csv - --time t --within 5 --sorted --aggregates 'sum(x) AS s, sum(x * 2) AS d, max(x) AS m'";
    assert_eq!(
        folder.feed(join, "t,x\n1,1.25\n2,2.5\n").rows(),
        ["2,3.75,7.5,2.5"]
    );
}

#[test]
fn a_key_is_no_division_of_whole_numbers() {
    let folder = Folder::new(&[("a.csv", "t\n1\n"), ("b.csv", "t\n59\n")]);
    let join = |key| {
        folder.run(&format!(
            "window a.csv b.csv --time t --within 60 --key-expr '{key}'"
        ))
    };
    join("t / 60").fails(2, &["//"]);
    join("t / 60 || t").fails(2, &["//"]);
    assert_eq!(join("t // 60").rows(), ["1,59"]);
    assert_eq!(
        folder
            .run("sql --table b=b.csv 'SELECT t // 2 FROM b'")
            .ok()
            .out,
        "b.t // Int64(2)\n29\n"
    );
}
