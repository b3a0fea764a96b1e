//! A record is committed with its deed, or not at all.

use super::*;

on_both!(only_what_took_effect_is_recorded_and_only_once);

fn deed(number: u128) -> Deed {
    let (namespace, identity, action) = ("shop".into(), "ann".into(), "did".into());
    Deed { id: Uuid::from_u128(number), namespace, identity, action, target: number.to_string(), detail: None }
}

async fn only_what_took_effect_is_recorded_and_only_once(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    store.append(Append { opened: vec![wait(1, Awaits::Owner, run)], ..entry(claim, 1) }).await.unwrap();
    for (decision, is_taken) in [(1, true), (1, true), (2, false)] {
        let by = Resolver::Party { id: Uuid::from_u128(decision), answers: Awaits::Owner };
        let deed = Some(deed(decision));
        let resolution = Resolution { run, number: 1, by, signal: "yes".into(), needs_version: 1, deed };
        assert_eq!(store.resolve(resolution).await.unwrap().is_some(), is_taken);
    }
    for (deeds, is_taken) in [([3, 4], true), ([5, 6], false)] {
        let change = CatalogueChange { deeds: deeds.map(deed).into(), ..CatalogueChange::default() };
        assert_eq!(store.change_catalogue(change).await.unwrap(), is_taken);
    }
    assert!(store.add_deed(&deed(7)).await.unwrap());
    assert!(!store.add_deed(&deed(7)).await.unwrap());

    let records = store.audit("shop", None, 10).await.unwrap();
    assert_eq!(records.iter().map(|record| record.deed.clone()).collect::<Vec<_>>(), [7, 4, 3, 1].map(deed));
    assert_eq!(store.audit("shop", Some(records[1].serial), 1).await.unwrap(), records[2..3]);
    assert_eq!(store.audit("other", None, 10).await.unwrap(), []);
}
