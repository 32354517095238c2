/// Returns a title of at most `limit` characters, where `limit` is 1 or more.
/// A longer title is cut, and its last character becomes an ellipsis.
pub fn shorten(title: &str, limit: usize) -> String {
    if title.len() <= limit {
        return title.to_string();
    }
    format!("{}…", &title[..limit - 1])
}
