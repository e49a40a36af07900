//! Bounds the pages of a list by bytes. The API server bounds them only by the number of objects.

use dromos_api::Kind;
use dromos_core::model::RawObject;
use kube::core::params::ListParams;

use crate::client::{ApiClient, Page};
use crate::error::ApiError;

const MAX_PAGE_BYTES: usize = 8 * 1024 * 1024;
/// A page that is too large is requested again with its limit divided by this.
const SHRINK_FACTOR: u32 = 8;

/// Adapts the `limit` of successive pages to the size of their objects.
pub(crate) struct Pager {
    limit: u32,
    max_limit: u32,
}

impl Pager {
    pub fn new(max_limit: u32) -> Self {
        Self {
            limit: max_limit,
            max_limit,
        }
    }

    /// Returns one page. It overrides `params.limit`.
    pub async fn fetch_page(
        &mut self,
        client: &ApiClient,
        kind: Kind,
        namespace: &str,
        mut params: ListParams,
    ) -> Result<Page, ApiError> {
        loop {
            params.limit = Some(self.limit);
            let can_shrink = self.limit > 1;
            let max_bytes = if can_shrink {
                MAX_PAGE_BYTES
            } else {
                usize::MAX
            };
            match client
                .list_bounded(kind, namespace, &params, max_bytes)
                .await
            {
                Ok(page) => {
                    self.grow_limit(&page);
                    return Ok(page);
                }
                Err(error) if can_shrink && error.rejection_code() == Some(413) => {
                    self.limit = self.limit.div_ceil(SHRINK_FACTOR);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Doubles a reduced limit if `page` was small.
    fn grow_limit(&mut self, page: &Page) {
        if self.limit < self.max_limit {
            let page_bytes: usize = page.items.iter().map(RawObject::encoded_bytes).sum();
            if page_bytes < MAX_PAGE_BYTES / 4 {
                self.limit = (2 * self.limit).min(self.max_limit);
            }
        }
    }
}
