//! What both backends promise, and then what the file promises about its size.

use std::{collections::BTreeMap, process::Stdio};

use prometheus::IntCounter;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use toolgate_config::State;

use super::*;
use crate::store::{
    digest::digest,
    key::{Key, RecordKey},
    name::Name,
};

const PATIENCE: Duration = Duration::from_secs(30);

/// A place that any number of backends can be opened on.
struct Place {
    settings: State,
    folder: TempDir,
    _server: Option<Child>,
}

impl Place {
    async fn file() -> Place {
        let folder = tempfile::tempdir().unwrap();
        let settings = State {
            path: Some(folder.path().join("state.db")),
            timeout: PATIENCE,
            ..State::default()
        };
        Place {
            settings,
            folder,
            _server: None,
        }
    }

    async fn redis() -> Place {
        let mut place = Place::file().await;
        let socket = place.folder.path().join("socket");
        let program = std::env::var("TOOLGATE_TEST_REDIS").unwrap_or("redis-server".into());
        let mut server = Command::new(program);
        server
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(&socket);
        place._server = Some(
            server
                .stdout(Stdio::null())
                .kill_on_drop(true)
                .spawn()
                .unwrap(),
        );
        place.settings.redis_url = Some(format!("redis+unix://{}", socket.display()));
        let backend = place.open();
        let started = async {
            while backend.maintain().await.is_err() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(PATIENCE, started).await.unwrap();
        place
    }

    fn open(&self) -> Backend {
        let failures = IntCounter::new("failures", "-").unwrap();
        match &self.settings.redis_url {
            Some(url) => Backend::Redis(Redis::new(url, &self.settings).unwrap().into()),
            None => Backend::File(Arc::new(Sqlite::open(&self.settings, failures).0)),
        }
    }

    fn bytes_on_disk(&self) -> usize {
        let files = std::fs::read_dir(self.folder.path()).unwrap();
        files
            .map(|it| it.unwrap().metadata().unwrap().len() as usize)
            .sum()
    }
}

fn key(number: u64) -> Key {
    Key(digest([&number.to_le_bytes()[..]]))
}

fn record(number: u64) -> Name {
    Name::Record(RecordKey::Conversation(key(number)))
}

fn part(number: u64) -> Name {
    Name::Items(key(number))
}

fn write(name: &Name, body: &str, needs: &[Name]) -> Write {
    Write {
        name: name.clone(),
        owner: key(0),
        base: 0,
        revision: crate::clock::time_after(0),
        body: body.into(),
        needs: needs.to_vec(),
        is_forced: false,
    }
}

async fn put(backend: &Backend, write: Write) -> Written {
    backend.write(vec![write]).await.unwrap().remove(0)
}

async fn get(backend: &Backend, name: &Name, revision: u64) -> Found {
    let wanted = [Wanted {
        name: name.clone(),
        revision,
    }];
    backend.read(&wanted, PATIENCE).await.unwrap().remove(0)
}

async fn has(backend: &Backend, name: &Name) -> bool {
    get(backend, name, 0).await.revision > 0
}

macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod file {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Place::file().await).await;
            })+
        }
        mod redis {
            $(#[tokio::test]
            #[ignore = "needs redis-server"]
            async fn $test() {
                super::$test(super::Place::redis().await).await;
            })+
        }
    };
}

on_both!(
    an_entry_is_replaced_only_at_the_revision_that_its_writer_knew,
    an_entry_waits_for_what_it_needs,
    what_is_needed_outlasts_its_own_lifetime,
    an_entry_over_its_limit_comes_without_its_body,
    the_sums_of_all_writers_add_up_by_step,
);

async fn an_entry_is_replaced_only_at_the_revision_that_its_writer_knew(place: Place) {
    let (first, second, name) = (place.open(), place.open(), record(1));
    let version = |base, revision, body| Write {
        base,
        revision,
        ..write(&name, body, &[])
    };
    assert!(!has(&first, &name).await);
    assert!(matches!(
        put(&first, version(3, 5, "a")).await,
        Written::Stored
    ));
    let met = put(&second, version(0, 6, "b")).await;
    assert!(matches!(met, Written::Conflict(it) if it.revision == 5 && it.body == b"a"));
    assert!(matches!(
        put(&second, version(5, 6, "ab")).await,
        Written::Stored
    ));
    for (known, body) in [(5, "ab"), (6, ""), (7, "")] {
        let found = get(&first, &name, known).await;
        assert_eq!((found.revision, &found.body[..]), (6, body.as_bytes()));
    }
}

async fn an_entry_waits_for_what_it_needs(place: Place) {
    let (backend, needs) = (place.open(), [part(1), part(2)]);
    let writes = vec![write(&part(1), "p", &[]), write(&record(1), "r", &needs)];
    let answers = backend.write(writes).await.unwrap();
    assert!(matches!(&answers[..], [Written::Stored, Written::Lacks(it)] if *it == [part(2)]));
    assert!(!has(&backend, &record(1)).await);
    let forced = Write {
        is_forced: true,
        ..write(&record(1), "r", &needs)
    };
    assert!(matches!(put(&backend, forced).await, Written::Stored));
    assert!(matches!(
        put(&backend, write(&part(1), "p", &[])).await,
        Written::Stored
    ));
    assert!(has(&backend, &record(1)).await);
}

async fn what_is_needed_outlasts_its_own_lifetime(mut place: Place) {
    let lasting = place.open();
    place.settings.ttl = Duration::from_secs(2);
    let brief = place.open();
    let writes = vec![
        write(&part(1), "first", &[]),
        write(&part(2), "second", &[part(1)]),
        write(&part(3), "unneeded", &[]),
    ];
    brief.write(writes).await.unwrap();
    put(&lasting, write(&record(1), "r", &[part(2)])).await;
    let expiry = async {
        while has(&brief, &part(3)).await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, expiry).await.unwrap();
    brief.maintain().await.unwrap();
    for name in [record(1), part(2), part(1)] {
        assert!(has(&brief, &name).await, "{name:?}");
    }
}

async fn an_entry_over_its_limit_comes_without_its_body(place: Place) {
    let (backend, name) = (place.open(), record(1));
    put(
        &backend,
        write(&name, &" ".repeat(name.max_bytes() + 1), &[]),
    )
    .await;
    let found = get(&backend, &name, 0).await;
    assert!(found.revision > 0 && found.body.is_empty());
}

async fn the_sums_of_all_writers_add_up_by_step(place: Place) {
    let (backends, today) = ([place.open(), place.open()], Table::Bill.current_step());
    let page =
        |amount| BTreeMap::from([("a\tb é".into(), BTreeMap::from([("cost".into(), amount)]))]);
    let pages = |amounts: [i64; 2]| {
        let days = [(Table::Bill, today - 91), (Table::Bill, today)];
        Pages::from_iter(days.into_iter().zip(amounts.map(page)))
    };
    for (backend, number) in backends.iter().cycle().zip([1, 1, 2]) {
        let pages = pages([-2, 5]);
        backend
            .add(Arc::new(Addition { number, pages }))
            .await
            .unwrap();
    }
    backends[1].maintain().await.unwrap();
    let read = async |table, first| backends[0].sums(table, first..=today).await.unwrap();
    assert_eq!(read(Table::Bill, today - 91).await, pages([-6, 15]));
    assert_eq!(read(Table::Bill, today - 90).await.len(), 1);
    assert!(read(Table::Shadow, today - 91).await.is_empty());
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_addition_whose_answer_was_lost_counts_once() {
    let place = Place::redis().await;
    let (backend, row) = (place.open(), BTreeMap::from([("requests".into(), 1)]));
    let pages = Pages::from([((Table::Totals, 0), BTreeMap::from([(String::new(), row)]))]);
    let addition = Arc::new(Addition { number: 1, pages });
    for _ in 0..2 {
        backend.add(addition.clone()).await.unwrap();
    }
    assert_eq!(
        backend.sums(Table::Totals, 0..=0).await.unwrap(),
        addition.pages
    );
}

const LIMIT: usize = 2 << 20;

async fn small_file() -> Place {
    let mut place = Place::file().await;
    place.settings.max_file_size = LIMIT;
    place
}

/// Writes twice the limit for caller 0, as the records 1000 to 1399.
async fn flood(backend: &Backend) {
    for number in 1000..1400 {
        put(backend, write(&record(number), &"x".repeat(10 << 10), &[])).await;
    }
}

#[tokio::test]
async fn a_full_file_drops_what_is_old_and_then_the_largest_callers_own() {
    let place = small_file().await;
    let (backend, body) = (place.open(), "y".repeat(50 << 10));
    let other = |name: Name, needs: &[Name], days: u64| Write {
        owner: key(1),
        revision: crate::clock::time_after(0) - days * 86_400_000_000,
        ..write(&name, &body, needs)
    };
    let writes = vec![
        other(part(1), &[], 20),
        other(record(1), &[part(1)], 20),
        other(part(2), &[], 20),
        other(record(2), &[part(2)], 3),
    ];
    backend.write(writes).await.unwrap();
    flood(&backend).await;
    assert!(
        (LIMIT / 2..=LIMIT).contains(&place.bytes_on_disk()),
        "{}",
        place.bytes_on_disk()
    );
    for name in [record(2), part(2), record(1399), record(1300)] {
        assert!(has(&backend, &name).await, "{name:?} is gone");
    }
    for name in [record(1), part(1), record(1000), record(1200)] {
        assert!(!has(&backend, &name).await, "{name:?} is kept");
    }
}

#[tokio::test]
async fn a_file_shrinks_to_a_lowered_limit() {
    let mut place = Place::file().await;
    flood(&place.open()).await;
    assert!(place.bytes_on_disk() > LIMIT);
    place.settings.max_file_size = LIMIT;
    let backend = place.open();
    backend.maintain().await.unwrap();
    assert!(has(&backend, &record(1399)).await);
    backend.close().await;
    assert!(place.bytes_on_disk() <= LIMIT, "{}", place.bytes_on_disk());
}
