use std::{sync::Arc, thread};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

fn by_length(capacity: usize) -> Cache<char, &'static str> {
    Cache::weighed(capacity, |text| text.len())
}

/// Makes every entry `time` older.
fn age<V: Clone>(cache: &Cache<char, V>, time: Duration) {
    for (_, entry) in &mut cache.lock().by_use {
        entry.since -= time;
    }
}

#[test]
fn the_least_recently_used_go_as_soon_as_the_weight_is_passed() {
    let cache = by_length(6);
    for (key, value) in [('a', "aa"), ('b', "bb"), ('c', "cc")] {
        cache.insert(key, value);
    }
    cache.get(&'a');
    assert!(cache.contains(&'b'));
    cache.insert('d', "ddd");
    assert_eq!(cache.values(), ["ddd", "aa"]);
}

#[test]
fn a_value_that_is_replaced_or_removed_gives_its_weight_back() {
    let cache = by_length(6);
    cache.insert('a', "aaaaa");
    cache.insert('a', "a");
    cache.insert('b', "bbbbb");
    assert_eq!(cache.remove(&'b'), Some("bbbbb"));
    cache.insert('c', "ccccc");
    assert_eq!(cache.values(), ["ccccc", "a"]);
}

#[test]
fn a_value_heavier_than_the_cache_evicts_only_its_own_older_version() {
    let cache = by_length(4);
    cache.insert('a', "a");
    cache.insert('b', "b");
    assert_eq!(cache.update('b', |_| "bbbbb"), "bbbbb");
    assert_eq!(cache.values(), ["a"]);
}

#[test]
fn use_puts_off_only_the_expiry_of_idle_values() {
    let fixed = by_length(9).expiring_after(MINUTE);
    let idle = by_length(9).expiring_when_idle(MINUTE);
    for (cache, expected) in [(fixed, None), (idle, Some("a"))] {
        cache.insert('a', "a");
        cache.insert('b', "b");
        age(&cache, MINUTE * 2 / 3);
        assert_eq!(cache.get(&'a'), Some("a"));
        age(&cache, MINUTE * 2 / 3);
        assert!(!cache.contains(&'b'));
        assert_eq!(cache.values(), Vec::from_iter(expected));
        assert_eq!(cache.get(&'a'), expected);
    }
}

#[test]
fn an_insert_frees_what_has_expired() {
    let (cache, old) = (Cache::counted(9).expiring_when_idle(MINUTE), Arc::new(()));
    cache.insert('a', old.clone());
    age(&cache, MINUTE);
    cache.insert('b', Arc::default());
    assert_eq!(Arc::strong_count(&old), 1);
}

#[test]
fn no_update_is_lost_between_threads() {
    let cache = Cache::counted(1);
    let count = || (0..1000).for_each(|_| _ = cache.update((), |sum| sum.unwrap_or(0) + 1));
    thread::scope(|threads| (0..4).for_each(|_| drop(threads.spawn(count))));
    assert_eq!(cache.get(&()), Some(4000));
}
