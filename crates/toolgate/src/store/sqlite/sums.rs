//! The table of sums. They are never dropped to make room.

use std::ops::RangeInclusive;

use rusqlite::{Connection, params};
use strum::IntoEnumIterator;

use super::Error;
use crate::store::table::{Pages, Table};

pub(super) fn add(connection: &Connection, pages: &Pages) -> Result<(), Error> {
    let mut add = connection.prepare_cached(
        "INSERT INTO sums VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET amount = CAST(amount + ?5 AS INTEGER)",
    )?;
    for ((table, step), rows) in pages {
        for (row, sums) in rows {
            for (name, amount) in sums {
                add.execute(params![table.name(), step.cast_signed(), row, name, amount])?;
            }
        }
    }
    Ok(())
}

pub(super) fn read(
    connection: &Connection,
    table: Table,
    steps: RangeInclusive<u64>,
) -> Result<Pages, Error> {
    let mut query = connection.prepare_cached(
        "SELECT step, row, name, amount FROM sums WHERE kind = ?1 AND step BETWEEN ?2 AND ?3",
    )?;
    let (first, last) = (steps.start().cast_signed(), steps.end().cast_signed());
    let (mut sums, mut pages) = (
        query.query(params![table.name(), first, last])?,
        Pages::new(),
    );
    while let Some(sum) = sums.next()? {
        let rows = pages
            .entry((table, sum.get::<_, i64>(0)?.cast_unsigned()))
            .or_default();
        rows.entry(sum.get(1)?)
            .or_default()
            .insert(sum.get(2)?, sum.get(3)?);
    }
    Ok(pages)
}

pub(super) fn has_expired(connection: &Connection) -> Result<bool, Error> {
    let mut query = connection.prepare("SELECT 1 FROM sums WHERE kind = ?1 AND step < ?2")?;
    for table in Table::iter() {
        if query.exists(params![table.name(), table.oldest_step().cast_signed()])? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn drop_expired(connection: &Connection) -> Result<(), Error> {
    let mut delete = connection.prepare("DELETE FROM sums WHERE kind = ?1 AND step < ?2")?;
    for table in Table::iter() {
        delete.execute(params![table.name(), table.oldest_step().cast_signed()])?;
    }
    Ok(())
}
