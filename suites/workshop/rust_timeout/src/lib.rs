/// Converts seconds to milliseconds.
pub fn to_millis(seconds: u64) -> u64 {
    seconds * 100
}
