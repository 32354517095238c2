use crate::Model;

pub struct Batch {
    pub size: u64,
}

pub fn memory(model: &Model, batch: &Batch) -> u64 {
    model.size + batch.size * 1024
}
