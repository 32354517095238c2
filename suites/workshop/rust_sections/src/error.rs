#[derive(Debug, PartialEq)]
pub enum Error {
    /// The number of the line, counted from 1.
    BadLine(usize),
}
