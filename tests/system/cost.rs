//! What a turn asks of the database. How long that takes is for `tests/bench`.

use serde_json::json;

use crate::harness::cluster::{Cluster, token};
use crate::harness::resources::{AGENTS, charge};

/// Notes each transaction that changes a table other than the leases' and the catalogue's.
const NOTE_COMMITS: &str = "
    create table commits (id xid8);
    create function note() returns trigger language plpgsql as
        $$ begin insert into public.commits values (pg_current_xact_id()); return null; end $$;
    do $$ declare name text; begin
        for name in select tablename from pg_tables
                    where schemaname = 'cogwheel' and tablename not in ('replicas', 'resources', 'catalogue', 'revisions') loop
            execute format('create trigger note after insert or update or delete on cogwheel.%I
                            for each row execute function note()', name);
        end loop;
    end $$";
const TAKE_COMMITS: &str = "with taken as (delete from commits returning id) select count(distinct id) from taken";

#[tokio::test]
async fn a_turn_takes_four_commits_with_a_tool_call_and_two_without() {
    let cluster = Cluster::with_runtimes(2).await;
    // A runtime's first run also waits for the tool server's listing.
    for index in 0..2 {
        let frontend = cluster.frontend_of(index).await;
        let api = frontend.api.with_token(token::ADMIN);
        cluster.model.answering("Hi.", api.ask(json!({"text": "Hello.", "thread": format!("{index}")}))).await;
    }
    cluster.database.client().await.batch_execute(NOTE_COMMITS).await.unwrap();

    for agent in AGENTS {
        let message = json!({"text": "Charge the customer.", "agent": agent, "thread": agent, "wait": 60});
        // With two runtimes, later turns are as cheap only if they come back to the one that knows the thread.
        let mut counts = Vec::new();
        // On a busy machine the proxy may take an offer too late, and its grant is then a commit of its own.
        while counts.iter().filter(|count| **count == 4).count() < 3 {
            let work = async {
                cluster.model.request().await.call("bank__charge", charge());
                cluster.bank.call().await.succeed(json!({"receipt": "paid"}));
                cluster.model.request().await.answer("Charged.");
            };
            let (reply, ()) = tokio::join!(cluster.api.post("/api/send", message.clone()), work);
            assert_eq!(reply.json()["response"], "Charged.");
            counts.push(cluster.database.number(TAKE_COMMITS).await);
            assert!(counts.len() < 30 && counts.iter().all(|count| [4, 5].contains(count)), "{agent}: {counts:?}");
        }
        let reply = cluster.model.answering("No need.", cluster.api.post("/api/send", message)).await;
        assert_eq!(reply.json()["response"], "No need.");
        assert_eq!(cluster.database.number(TAKE_COMMITS).await, 2, "{agent}");
    }
}
