//! What our own count of a prompt is used for.

use super::*;

#[tokio::test]
async fn a_count_that_is_missing_or_far_too_low_is_replaced_by_ours() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, TRANSLATED).await;
    for (api, streamed) in Api::modes().filter(|(api, _)| *api != Api::Chat) {
        for (reported, shown) in [(0, 5500..6600), (2048, 5500..6600), (5000, 5000..5001)] {
            upstream.script([Reply::text("Yes.").usage(reported, 2, 0)]);
            let mut chat = agent(api).streamed(streamed).asking(&text("wish", 6000));
            let input = gateway.turn(&mut chat).await.usage.unwrap().input;
            assert!(
                shown.contains(&input),
                "{api:?} shows {input} for {reported}"
            );
        }
    }
}

#[tokio::test]
async fn the_servers_own_count_decides_when_to_cut() {
    let mut uncut = Vec::new();
    for percent in [70, 150] {
        let upstream = Upstream::start().await;
        let counted = move |seen: &Seen| (size(seen) * percent / 100) as u64;
        upstream.otherwise(Reply::with(move |seen| {
            read("a").usage(counted(seen), 10, 0)
        }));
        let gateway = Gateway::start(&upstream, &format!("{HIGH}{STATED}")).await;
        read_files(&gateway, &mut agent(Api::Chat), 0..13).await;
        let seen = upstream.requests();
        let largest = seen.iter().map(counted).max().unwrap() as usize;
        assert!(
            (WINDOW * 2 / 3..WINDOW).contains(&largest),
            "{largest} at {percent}%"
        );
        uncut.push(seen.iter().take_while(|it| stubs(it) == 0).count());
    }
    assert!(uncut[0] >= uncut[1] + 4, "{uncut:?}");
}

#[tokio::test]
async fn a_server_that_cuts_silently_is_sent_less_from_then_on() {
    for (kept, most_cut) in [(WINDOW / 2, 1), (WINDOW, 2)] {
        let upstream = Upstream::start().await;
        upstream.otherwise(Reply::with(move |seen| match size(seen) {
            tokens if tokens > WINDOW => read("a").usage(kept as u64, 10, 0),
            tokens => read("a").usage(tokens as u64, 10, 0),
        }));
        let gateway = Gateway::start(&upstream, HIGH).await;
        read_files(&gateway, &mut agent(Api::Chat), 0..16).await;
        let requests = upstream.requests();
        let cut = requests.iter().filter(|it| size(it) > WINDOW).count();
        assert!((1..=most_cut).contains(&cut), "{kept}: {cut}");
    }
}

#[tokio::test]
async fn an_output_limit_is_lowered_to_what_the_window_leaves() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{TRANSLATED}{STATED}")).await;
    for (asked, sent) in [(32_000, 3000..5200), (500, 500..501)] {
        let chat = agent(Api::Messages).asking(&text("wish", 3000));
        gateway.turn(&mut chat.with("max_tokens", asked)).await;
        assert!(sent.contains(&upstream.last().json["max_tokens"].as_u64().unwrap()));
    }
}

#[tokio::test]
async fn kept_usage_leaves_out_what_a_cut_could_take() {
    let native = Api::modes()
        .filter(|(api, _)| *api != Api::Messages)
        .map(|mode| ("", mode));
    for (provider, (api, streamed)) in native.chain(Api::modes().map(|mode| (TRANSLATED, mode))) {
        let config = format!("{provider}{STATED}tool_compression: {{level: high, usage: kept}}");
        let upstream = small_server(Reply::error(400, "too long")).await;
        let gateway = Gateway::start(&upstream, &config).await;
        let mut chat = agent(api).streamed(streamed).asking(&text("wish", 1500));
        read_files(&gateway, &mut chat, 0..3).await;
        let input = gateway.turn(&mut chat).await.usage.unwrap().input;
        assert!(
            size(&upstream.last()) > 4500 && (1500..2200).contains(&input),
            "{api:?}: {input}"
        );
    }
}
