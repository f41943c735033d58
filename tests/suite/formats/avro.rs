//! Avro files that we have written ourselves, whole and damaged.

use crate::process::{Folder, Ran};

const WRITE: &str = "sql --table w=data/flights/weather.parquet --batch-size 100 'FROM w'";

#[test]
fn a_table_comes_back_from_a_file_and_a_pipe() {
    let folder = Folder::new(&[]);
    let wanted = folder.run(WRITE).rows();
    folder.run(&format!("{WRITE} -o w.avro")).ok();
    assert!(folder.run("sql --table w=w.avro 'FROM w'").rows() == wanted);
    assert!(folder.run("sql --table w=- 'FROM w' < w.avro").rows() == wanted);

    let live = "printf 't\n1\n2\n' > a.csv; timejoin sql --table a=a.csv --format avro 'FROM a' \
                | timejoin window - a.csv --time t --within 0 --sorted";
    assert_eq!(
        Ran::of(folder.shell(live).spawn().unwrap()).rows(),
        ["1,1", "2,2"]
    );
}

#[test]
fn a_file_that_is_cut_off_anywhere_in_a_block_or_its_header_is_an_error() {
    let folder = Folder::new(&[]);
    let whole = folder.run(&format!("{WRITE} --format avro")).ok().bytes;
    for end in [4, 40, whole.len() / 2, whole.len() - 17, whole.len() - 1] {
        folder.write("cut.avro", &whole[..end]);
        folder
            .run("sql --table w=cut.avro 'FROM w'")
            .fails(1, &["cut.avro"]);
    }
}
