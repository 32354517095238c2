/// Adds up the sizes of some files.
pub fn total_bytes(sizes: &[u64]) -> u64 {
    let total = 0;
    for size in sizes {
        total += size;
    }
    total
}
