//! The items of a bill: its totals, what each lever saved, what the rest went on, and what a change
//! could still save.

use std::{
    ops::{AddAssign, Index, IndexMut},
    sync::Arc,
};

use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::Tokens;

/// An account names only so many tools. The others' results are in [`Use::Results`] all the same.
const MAX_TOOLS: usize = 64;

/// What makes the bill differ from the one with no gateway. Together they are the whole difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "their labels say what they are")]
pub enum Lever {
    Definitions,
    Encode,
    Repeats,
    Clear,
    Fit,
    Cache,
    HiddenRounds,
    OwnCalls,
    Unitemised,
}

/// What money went on. Together they are the whole bill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "their labels say what they are")]
pub enum Use {
    Definitions,
    System,
    Messages,
    Results,
    Arguments,
    Reasoning,
    ExpiredCaches,
    CacheMisses,
    Output,
    HiddenRounds,
    OwnCalls,
    Unitemised,
}

/// What a user could do to save more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "their labels say what they are")]
pub enum Change {
    High,
    Max,
    PromptCache,
    StablePrompt,
    EndShadow,
    LowerLevel,
}

impl Lever {
    /// Its name for a program.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its name for a reader.
    pub fn label(self) -> &'static str {
        match self {
            Lever::Definitions => "Shorter and fewer definitions",
            Lever::Encode => "Shorter results",
            Lever::Repeats => "Repeated lines",
            Lever::Clear => "Old results cleared",
            Lever::Fit => "Fitting the window",
            Lever::Cache => "Cache markers and breaks",
            Lever::HiddenRounds => "Hidden rounds",
            Lever::OwnCalls => "Our own model calls",
            Lever::Unitemised => "Not itemised",
        }
    }
}

impl Use {
    /// Its name for a program.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its name for a reader.
    pub fn label(self) -> &'static str {
        match self {
            Use::Definitions => "Tool definitions",
            Use::System => "System text",
            Use::Messages => "Messages",
            Use::Results => "Tool results",
            Use::Arguments => "Call arguments",
            Use::Reasoning => "Reasoning, as input",
            Use::ExpiredCaches => "Expired caches",
            Use::CacheMisses => "Other cache misses",
            Use::Output => "Output",
            Use::HiddenRounds => Lever::HiddenRounds.label(),
            Use::OwnCalls => Lever::OwnCalls.label(),
            Use::Unitemised => Lever::Unitemised.label(),
        }
    }
}

impl Change {
    /// Its name for a program.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What to do, as the start of a sentence.
    pub fn label(self) -> &'static str {
        match self {
            Change::High => "Use `--level high`, which hides unused tools and shortens results",
            Change::Max => "Use `--level max`, which also clears old results after a pause",
            Change::PromptCache => {
                "Use `prompt_cache: auto` at `medium` or above, which adds cache markers"
            }
            Change::StablePrompt => {
                "Keep the client's tools, system text and history the same between requests"
            }
            Change::EndShadow => "Turn `shadow` off, so that the level applies",
            Change::LowerLevel => "Use a lower `--level`, since this one costs more than it saves",
        }
    }
}

/// One figure of a bill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// The input of every round, the output of the hidden ones, and the gateway's own calls.
    Actual,
    /// The input of the clients' own requests.
    Baseline,
    /// The output that clients got, which is the same with the gateway and without it.
    Replies,
    /// The part of `Actual` that is the gateway's own calls to models.
    OwnCalls,
    /// What a lever saved. A loss is negative.
    Saved(Lever),
    /// What went on one thing.
    Spent(Use),
    /// An estimate of what a change would have saved.
    Possible(Change),
}

const FIRST_USE: usize = Item::TOTALS.len() + Lever::VARIANTS.len();
const FIRST_CHANGE: usize = FIRST_USE + Use::VARIANTS.len();
const ITEMS: usize = FIRST_CHANGE + Change::VARIANTS.len();

impl Item {
    /// Those that make the first figure.
    pub const TOTALS: [Item; 4] = [Item::Actual, Item::Baseline, Item::Replies, Item::OwnCalls];

    /// Every item, in the order of their positions.
    pub fn all() -> impl Iterator<Item = Item> {
        let levers = Lever::VARIANTS.iter().copied().map(Item::Saved);
        let uses = Use::VARIANTS.iter().copied().map(Item::Spent);
        let changes = Change::VARIANTS.iter().copied().map(Item::Possible);
        Item::TOTALS
            .into_iter()
            .chain(levers)
            .chain(uses)
            .chain(changes)
    }

    /// It is stored under this name, which therefore must stay.
    pub fn name(self) -> String {
        match self {
            Item::Actual => "actual".to_owned(),
            Item::Baseline => "baseline".to_owned(),
            Item::Replies => "replies".to_owned(),
            Item::OwnCalls => "own_calls".to_owned(),
            Item::Saved(lever) => format!("saved_by_{}", lever.name()),
            Item::Spent(used) => format!("spent_on_{}", used.name()),
            Item::Possible(change) => format!("possible_by_{}", change.name()),
        }
    }

    pub(crate) fn position(self) -> usize {
        match self {
            Item::Actual => 0,
            Item::Baseline => 1,
            Item::Replies => 2,
            Item::OwnCalls => 3,
            Item::Saved(lever) => Item::TOTALS.len() + lever as usize,
            Item::Spent(used) => FIRST_USE + used as usize,
            Item::Possible(change) => FIRST_CHANGE + change as usize,
        }
    }
}

/// One value for each [`Item`]: its [`Tokens`], or its cost.
#[derive(Clone, Debug, Default)]
pub struct Figures<T>([T; ITEMS]);

impl<T: Copy> Figures<T> {
    /// The same items with other values.
    pub fn map<U>(&self, change: impl FnMut(T) -> U) -> Figures<U> {
        Figures(self.0.map(change))
    }
}

impl<T> Index<Item> for Figures<T> {
    type Output = T;

    fn index(&self, item: Item) -> &T {
        &self.0[item.position()]
    }
}

impl<T> IndexMut<Item> for Figures<T> {
    fn index_mut(&mut self, item: Item) -> &mut T {
        &mut self.0[item.position()]
    }
}

impl<T: AddAssign + Copy> AddAssign<&Figures<T>> for Figures<T> {
    fn add_assign(&mut self, more: &Figures<T>) {
        for (own, more) in self.0.iter_mut().zip(&more.0) {
            *own += *more;
        }
    }
}

/// The tokens of some requests to one model.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// How many requests.
    pub requests: i64,
    /// How many of them had no usage from the upstream, so that all their tokens are estimates.
    pub unreported: i64,
    /// Their tokens.
    pub tokens: Figures<Tokens>,
    /// Each tool's part of [`Use::Results`].
    pub results: Vec<(Arc<str>, Tokens)>,
}

impl Account {
    /// That of the gateway's own calls to a model.
    pub fn of_own_calls(input: f64, output: f64) -> Account {
        let mut account = Account::default();
        let used = Tokens {
            plain: input,
            ..Tokens::of_output(output)
        };
        for item in [Item::Actual, Item::OwnCalls, Item::Spent(Use::OwnCalls)] {
            account.tokens[item] = used;
        }
        account.tokens[Item::Saved(Lever::OwnCalls)] = used * -1.0;
        account
    }

    /// Adds another of the same model.
    pub fn add(&mut self, more: &Account) {
        self.requests += more.requests;
        self.unreported += more.unreported;
        self.tokens += &more.tokens;
        for (tool, tokens) in &more.results {
            self.add_results(tool, *tokens);
        }
    }

    pub(crate) fn add_results(&mut self, tool: &Arc<str>, tokens: Tokens) {
        if let Some((_, sum)) = self.results.iter_mut().find(|(known, _)| known == tool) {
            *sum += tokens;
        } else if self.results.len() < MAX_TOOLS {
            self.results.push((tool.clone(), tokens));
        }
    }
}
