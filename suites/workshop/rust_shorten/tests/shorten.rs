use titles::shorten;

#[test]
fn plain_text() {
    assert_eq!(shorten("release notes", 8), "release…");
}

#[test]
fn accents() {
    assert_eq!(shorten("café au lait", 5), "café…");
}
