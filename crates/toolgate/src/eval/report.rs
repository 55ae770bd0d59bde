//! Measurements as tables, printed for people or as JSON.

use serde_json::{Value, json};

/// One kind of measurement. Every row has the same columns.
pub(super) struct Table {
    pub key: &'static str,
    pub title: String,
    pub rows: Vec<Vec<(&'static str, Cell)>>,
}

pub(super) enum Cell {
    Text(String),
    Count(usize),
    Dollars(f64),
    /// From 0 to 1; none where there is nothing to measure.
    Share(Option<f64>),
    /// A mean of tokens or seconds.
    Mean(Option<f64>),
    Rate(Rate),
    /// A rate in a sample, shown with its 95% interval.
    Estimate(Rate),
    /// Multiples, shown as their mean and the worst.
    Multiples(Vec<f64>),
    /// Too long for a table, and only in the JSON.
    Detail(Value),
}

/// How many of some trials went well.
#[derive(Clone, Copy, Default)]
pub(super) struct Rate {
    hits: usize,
    total: usize,
}

impl FromIterator<bool> for Rate {
    fn from_iter<I: IntoIterator<Item = bool>>(trials: I) -> Rate {
        let mut rate = Rate::default();
        for is_hit in trials {
            rate.add(is_hit);
        }
        rate
    }
}

impl Rate {
    pub(super) fn add(&mut self, is_hit: bool) {
        self.hits += usize::from(is_hit);
        self.total += 1;
    }

    fn text(self) -> Option<String> {
        Some(format!(
            "{} ({}/{})",
            percent(self.share()?),
            self.hits,
            self.total
        ))
    }

    fn json(self) -> Value {
        json!({"share": self.share(), "count": self.hits, "of": self.total})
    }

    fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.hits as f64 / self.total as f64)
    }

    /// Wilson's interval, which holds for few trials and near 0 and 1.
    fn interval(self) -> Option<[f64; 2]> {
        const Z: f64 = 1.96;
        let (share, total) = (self.share()?, self.total as f64);
        let spread = Z * (share * (1.0 - share) / total + (Z / total / 2.0).powi(2)).sqrt();
        Some([-spread, spread].map(|off| {
            ((share + Z * Z / total / 2.0 + off) / (1.0 + Z * Z / total)).clamp(0.0, 1.0)
        }))
    }
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values
        .into_iter()
        .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn mean_and_worst(values: &[f64]) -> Option<(f64, f64)> {
    mean(values.iter().copied()).zip(values.iter().copied().reduce(f64::max))
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

impl Cell {
    fn text(&self) -> Option<String> {
        match self {
            Cell::Text(text) => Some(text.replace(char::is_control, " ")),
            Cell::Count(count) => Some(count.to_string()),
            Cell::Dollars(dollars) => Some(format!("{dollars:.4}")),
            Cell::Share(share) => share.map(percent),
            Cell::Mean(mean) => mean.map(|mean| format!("{mean:.1}")),
            Cell::Rate(rate) => rate.text(),
            Cell::Estimate(rate) => {
                let [low, high] = rate.interval()?.map(percent);
                Some(format!("{}, {low} to {high}", rate.text()?))
            }
            Cell::Multiples(values) => {
                mean_and_worst(values).map(|(mean, worst)| format!("{mean:.2} ({worst:.2})"))
            }
            Cell::Detail(_) => None,
        }
    }

    fn json(&self) -> Value {
        match self {
            Cell::Text(text) => json!(text),
            Cell::Count(count) => json!(count),
            Cell::Dollars(dollars) => json!(dollars),
            Cell::Share(value) | Cell::Mean(value) => json!(value),
            Cell::Rate(rate) => rate.json(),
            Cell::Estimate(rate) => {
                let mut json = rate.json();
                json["interval"] = json!(rate.interval());
                json
            }
            Cell::Multiples(values) => {
                json!(mean_and_worst(values).map(|it| json!({"mean": it.0, "worst": it.1})))
            }
            Cell::Detail(detail) => detail.clone(),
        }
    }
}

impl Table {
    fn text(&self) -> String {
        let mut lines = vec![Vec::new(); self.rows.len() + 1];
        for (column, (key, first)) in self.rows.first().into_iter().flatten().enumerate() {
            if let Cell::Detail(_) = first {
                continue;
            }
            let mut texts = vec![key.replace('_', " ")];
            for row in &self.rows {
                let text = row.get(column).and_then(|(_, cell)| cell.text());
                texts.push(text.unwrap_or("-".to_owned()));
            }
            let width = texts
                .iter()
                .map(|text| text.chars().count())
                .fold(0, usize::max);
            for (line, text) in lines.iter_mut().zip(texts) {
                line.push(match first {
                    Cell::Text(_) => format!("{text:<width$}"),
                    _ => format!("{text:>width$}"),
                });
            }
        }
        let mut text = format!("{}\n\n", self.title);
        for line in lines {
            text += &(line.join("   ") + "\n");
        }
        text
    }
}

pub(super) fn text(tables: &[Table]) -> String {
    tables
        .iter()
        .map(Table::text)
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn json(tables: &[Table]) -> String {
    let mut report = json!({});
    for table in tables {
        let mut rows: Vec<Value> = Vec::new();
        for row in &table.rows {
            rows.push(row.iter().map(|(key, cell)| (*key, cell.json())).collect());
        }
        report[table.key] = rows.into();
    }
    format!("{report:#}\n")
}

/// The items under each name, in the order in which the names first come, and then all of them if
/// that is more.
pub(super) fn by_category<'a, T>(
    set: &str,
    items: &'a [T],
    category: impl Fn(&T) -> Option<&str>,
) -> Vec<(String, Vec<&'a T>)> {
    let mut groups: Vec<(String, Vec<&T>)> = Vec::new();
    for item in items {
        let name = format!("{set}: {}", category(item).unwrap_or("other"));
        match groups.iter_mut().find(|(known, _)| *known == name) {
            Some((_, members)) => members.push(item),
            None => groups.push((name, vec![item])),
        }
    }
    if groups.len() == 1 {
        groups.clear();
    }
    groups.push((set.to_owned(), items.iter().collect()));
    groups
}
