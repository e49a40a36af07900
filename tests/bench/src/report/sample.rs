//! One recorded figure, in the format of the saved JSON files.

use serde::{Deserialize, Serialize};

use super::figure::Figure;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    pub table: String,
    pub row: String,
    pub column: String,
    pub figure: Figure,
    pub in_chart: bool,
}
