pub mod batch;
pub mod fit;

pub struct Model {
    pub name: String,
    pub size: u64,
}

impl Model {
    pub fn new(name: &str, size: u64) -> Self {
        Model { name: name.to_string(), size }
    }
}
