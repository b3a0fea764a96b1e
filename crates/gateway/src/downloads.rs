//! A run's files, and its tables as CSV.

use cogwheel_api::controls::Table;
use cogwheel_api::{Caller, Download, FileContent, Problem, ResultRequest, csv, limits};
use cogwheel_proto::v1;
use cogwheel_proto::v1::download_request::Of;

use super::Gateway;

/// Calls go to the runtimes in turn, and during a rollout some of them may not know this one.
const TRIES: usize = 16;

impl Gateway {
    pub async fn download(&self, caller: &Caller, run_id: &str, download: Download) -> Result<FileContent, Problem> {
        match download {
            Download::File(id) => {
                let v1::File { name, media_type, data } = self.fetch(caller, run_id, Of::FileId(id)).await?;
                Ok(FileContent { name, media_type, data })
            }
            Download::Table(index) => self.table(caller, run_id, index).await,
        }
    }

    async fn table(&self, caller: &Caller, run_id: &str, index: usize) -> Result<FileContent, Problem> {
        let run =
            self.result(caller, ResultRequest { run_id: Some(run_id.into()), ..ResultRequest::default() }).await?;
        let missing = || Problem::new(404, "table_not_found", "This run has no such table. Was its thread cleared?");
        let table = run.tables().nth(index).ok_or_else(missing)?;
        let data = if table.call_id.is_empty() {
            let rows = table.data.iter().map(|row| table.columns.iter().map(|name| Table::cell(row, name)));
            csv::write(&table.columns, rows)?.into()
        } else {
            self.fetch(caller, run_id, Of::RowsOfCall(table.call_id.clone())).await?.data
        };
        Ok(FileContent { name: table.file_name(), media_type: csv::MEDIA_TYPE.into(), data })
    }

    async fn fetch(&self, caller: &Caller, run_id: &str, of: Of) -> Result<v1::File, Problem> {
        let request =
            v1::DownloadRequest { caller: Some(caller.clone()), run_id: limits::run_id(run_id)?, of: Some(of) };
        let ask = || self.call(request.clone(), |mut runtime, request| async move { runtime.download(request).await });
        for _ in 1..TRIES {
            match ask().await {
                Err(problem) if problem.code == "runtime_incompatible" => {}
                reply => return reply,
            }
        }
        ask().await
    }
}
