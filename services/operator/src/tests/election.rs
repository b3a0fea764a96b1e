use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::jiff::Timestamp;

use crate::election::claim;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn held_by(identity: &str) -> LeaseSpec {
    claim(&LeaseSpec::default(), Duration::ZERO, identity, at(0)).unwrap()
}

#[test]
fn a_lease_lapses_by_our_own_watch_and_never_by_its_timestamps() {
    assert_eq!(claim(&held_by("a"), Duration::from_secs(14), "b", at(1_000_000)), None);
    let taken = claim(&held_by("a"), Duration::from_secs(15), "b", at(-5)).unwrap();
    assert_eq!((taken.holder_identity.as_deref(), taken.lease_transitions), (Some("b"), Some(1)));
}

#[test]
fn a_renewal_changes_only_the_renew_time() {
    let renewed = claim(&held_by("a"), Duration::from_secs(2), "a", at(2)).unwrap();
    assert_eq!(renewed.renew_time.as_ref().unwrap().0, at(2));
    assert_eq!(LeaseSpec { renew_time: held_by("a").renew_time, ..renewed }, held_by("a"));
}

#[test]
fn a_freed_lease_is_taken_at_once() {
    for holder_identity in [None, Some(String::new())] {
        assert!(claim(&LeaseSpec { holder_identity, ..held_by("a") }, Duration::ZERO, "b", at(1)).is_some());
    }
}
