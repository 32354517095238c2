use crate::State;

pub fn code(state: State) -> Option<u8> {
    match state {
        State::Queued | State::Running => None,
        State::Done => Some(0),
        State::Failed => Some(1),
    }
}
