use std::collections::VecDeque;

#[derive(Default)]
pub struct Queue {
    jobs: VecDeque<String>,
}

impl Queue {
    pub fn push(&mut self, job: &str) {
        self.jobs.push_back(job.to_string());
    }

    pub fn pop(&mut self) -> Option<String> {
        self.jobs.pop_front()
    }

    pub fn waiting(&self) -> usize {
        self.jobs.len()
    }
}
