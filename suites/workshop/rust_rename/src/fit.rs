use crate::Model;

pub fn largest_that_fits(models: &[Model], free: u64) -> Option<&Model> {
    models.iter().filter(|m| m.size <= free).max_by_key(|m| m.size)
}
