//! In a resident session, messages and questions go to the terminal of the command that is served.

use std::sync::Arc;

use clinch_frontends::resident::Console;

tokio::task_local! {
    static CONSOLE: Arc<Console>;
}

pub async fn at<T>(console: &Arc<Console>, work: impl Future<Output = T>) -> T {
    CONSOLE.scope(console.clone(), work).await
}

pub fn at_once(console: &Arc<Console>, work: impl FnOnce()) {
    CONSOLE.sync_scope(console.clone(), work);
}

pub(super) fn console() -> Option<Arc<Console>> {
    CONSOLE.try_with(Arc::clone).ok()
}
