//! Unpacks what `rte` writes, and searches it for the secrets of the scenario `secrets`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use parquet::file::reader::{FileReader, SerializedFileReader};
use runtime_events_tests::{SECRET_NUMBERS, SECRET_TRACE_ID};

const MARK: &str = "SECRET-";
const NUMBER_PLACES: [&str; 5] = ["#begin", "#enum", "#map", "#serde", "#int"];

/// The places whose secrets are in `bytes`. A number's place starts with `#`.
pub fn secrets_in(bytes: &[u8]) -> BTreeSet<String> {
    let text = String::from_utf8_lossy(bytes);
    // In a binary format other letters may follow, so a known place is preferred.
    let places = text.split(MARK).skip(1).map(|rest| {
        let known = super::PLACES.split(' ').filter(|place| rest.starts_with(place));
        known.max_by_key(|place| place.len()).unwrap_or("(part)").to_owned()
    });
    let mut found = BTreeSet::from_iter(places);
    let trace_id = u128::from_str_radix(SECRET_TRACE_ID, 16).unwrap().to_be_bytes();
    // JSON has a wake's copy of the fields as an array of numbers.
    let as_array = Vec::from_iter(MARK.bytes().map(|byte| byte.to_string())).join(",");
    let others = [
        ("#trace", vec![trace_id.into(), SECRET_TRACE_ID.into()]),
        ("(bytes)", vec![as_array.into()]),
    ];
    let mut by_first_byte = vec![Vec::new(); 256];
    for (place, forms) in NUMBER_PLACES.into_iter().zip(SECRET_NUMBERS.map(forms)).chain(others) {
        forms.into_iter().for_each(|form| by_first_byte[usize::from(form[0])].push((place, form)));
    }
    for (at, &byte) in bytes.iter().enumerate() {
        for (place, form) in &by_first_byte[usize::from(byte)] {
            if bytes[at..].starts_with(form) {
                found.insert((*place).into());
            }
        }
    }
    found
}

/// A number as text, as a word, as a float, and as the varints of protobuf and of recordings.
fn forms(number: u64) -> Vec<Vec<u8>> {
    let digits = number.to_string().into_bytes();
    let grouped = Vec::from_iter(digits.rchunks(3).rev()).join(&b',');
    let words = [number.to_le_bytes(), number.to_be_bytes(), (number as f64).to_le_bytes()];
    let varints = [number, number << 1].map(|number| {
        let mut bytes = Vec::new();
        prost::encoding::encode_varint(number, &mut bytes);
        bytes
    });
    [digits, grouped].into_iter().chain(words.map(Vec::from)).chain(varints).collect()
}

/// A file's name and bytes, followed by all that is compressed in it. For a folder, those of its files.
pub fn unpacked(path: &Path) -> Vec<u8> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|file| unpacked(&file.unwrap().path()))
            .collect();
    }
    let bytes = fs::read(path).unwrap();
    let inner = match path.extension().unwrap().to_str().unwrap() {
        "rte" => chunks(&bytes),
        "gz" => gunzipped(&bytes),
        "parquet" => rows(path),
        _ => Vec::new(),
    };
    [path.file_name().unwrap().as_encoded_bytes(), &bytes, &inner].concat()
}

fn chunks(recording: &[u8]) -> Vec<u8> {
    let (mut rest, mut bodies) = (&recording[16..], Vec::new());
    while let Some((header, after)) = rest.split_first_chunk::<64>() {
        assert!(header.starts_with(b"RTEC"));
        let (body, next) =
            after.split_at(u32::from_le_bytes(header[8..12].try_into().unwrap()) as _);
        bodies.extend(zstd::decode_all(body).unwrap());
        rest = next;
    }
    bodies
}

fn gunzipped(bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes).read_to_end(&mut plain).unwrap();
    plain
}

fn rows(path: &Path) -> Vec<u8> {
    let table = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
    table
        .get_row_iter(None)
        .unwrap()
        .flat_map(|row| row.unwrap().to_string().into_bytes())
        .collect()
}
