//! A request's conversation: where it is filed, what is taken up from it, and what is left in it.

mod commit;
mod history_hashes;
mod key;
mod opening;
mod outline;
mod resume;
mod served;
mod settings;
mod trail;

pub use commit::{Replied, commit, new_catalogue, sample};
pub use key::ConversationKey;
pub use outline::Outline;
pub use resume::{hidden_rounds, resume};
pub use served::served;
pub use settings::{new_profile, pin, pinned_profile};
