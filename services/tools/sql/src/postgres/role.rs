//! The role that queries run as. It must have no power over the server, whichever role logged in.

use tokio_postgres::Client;

use super::unavailable;
use crate::database::QueryError;

const POWERS: &str = "
    SELECT (SELECT min(rolname::text) FROM pg_roles WHERE pg_has_role(oid, 'MEMBER') AND (rolsuper OR rolreplication
                OR rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program',
                               'pg_signal_backend', 'pg_checkpoint'))) IS NOT NULL,
           EXISTS (SELECT FROM pg_roles WHERE rolname = 'pg_read_all_data' AND pg_has_role(oid, 'MEMBER')),
           quote_ident(current_user), quote_ident(current_database())";

/// Without the second setting, a table with row-level security would seem to be empty.
const STEP_DOWN: &str = "SET LOCAL ROLE pg_read_all_data; SET LOCAL row_security = off";

/// What each transaction must begin with. Fails for a role that has powers and cannot lay them down.
pub(super) async fn restraint(client: &Client) -> Result<&'static str, QueryError> {
    let rows = client.query_typed(POWERS, &[]).await.map_err(unavailable)?;
    let row = rows.first().ok_or_else(|| QueryError::Unavailable("the role's privileges cannot be read".into()))?;
    let (flag, name) = (|at: usize| row.try_get::<_, bool>(at), |at: usize| row.try_get::<_, String>(at));
    match (flag(0).map_err(unavailable)?, flag(1).map_err(unavailable)?) {
        (false, _) => Ok(""),
        (true, true) => Ok(STEP_DOWN),
        (true, false) => {
            let (role, database) = (name(2).map_err(unavailable)?, name(3).map_err(unavailable)?);
            Err(QueryError::Unavailable(format!(
                "the role {role} can use the server's files, signal its backends or replicate, which no query may. \
                 Make a role that can only read, and put that in the URL:\n\n\
                 CREATE ROLE cogwheel_reader LOGIN PASSWORD 'choose one';\n\
                 GRANT CONNECT ON DATABASE {database} TO cogwheel_reader;\n\
                 GRANT USAGE ON SCHEMA public TO cogwheel_reader;\n\
                 GRANT SELECT ON ALL TABLES IN SCHEMA public TO cogwheel_reader;"
            )))
        }
    }
}
