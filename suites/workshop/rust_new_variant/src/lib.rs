pub mod exit;
pub mod view;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

impl State {
    pub fn has_finished(self) -> bool {
        matches!(self, State::Done | State::Failed)
    }
}
