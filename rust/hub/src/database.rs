//! All that the hub stores, in one SQLite file.

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use hypex_sandbox::{digest, secret};
use rusqlite::{Connection, OptionalExtension, Result, TransactionBehavior, params};
use serde::Deserialize;

/// SQLite's `user_version`.
const FORMAT: u32 = 1;
const SHARE_ID_LETTERS: usize = 16;
const DAY_SECONDS: i64 = 86_400;

pub struct Database(Connection);

#[derive(Clone)]
pub struct User {
    id: i64,
    pub name: String,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    /// For Hypex. It lasts until it is revoked.
    Token,
    /// Signs a browser in, once.
    Link,
    Cookie,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tokens {
    pub input_tokens: u32,
    pub output_tokens: u32,
}

pub struct Usage {
    pub day: String,
    /// Turns, input tokens and output tokens.
    pub counts: [i64; 3],
}

pub struct Share {
    pub id: String,
    pub title: String,
    pub owner: String,
    pub bytes: i64,
    pub expires: String,
}

impl Purpose {
    fn name(self) -> &'static str {
        ["token", "link", "cookie"][self as usize]
    }

    pub fn seconds(self) -> Option<i64> {
        [None, Some(120), Some(7 * DAY_SECONDS)][self as usize]
    }
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let path = folder.join("hub.sqlite");
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        let mut connection = Connection::open(path)?;
        connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
        let setup = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        match setup.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => setup.execute_batch(&format!("{}PRAGMA user_version = {FORMAT}", include_str!("schema.sql")))?,
            FORMAT => {}
            newer => return Err(format!("a newer hypex-hub wrote it (format {newer})").into()),
        }
        setup.commit()?;
        Ok(Self(connection))
    }

    /// Each name, with its number of tokens and of shares.
    pub fn users(&self) -> Result<Vec<(String, u32, u32)>> {
        let query = "SELECT name, (SELECT count(*) FROM secrets WHERE user = users.id AND purpose = 'token'),
            (SELECT count(*) FROM shares WHERE user = users.id) FROM users ORDER BY name";
        self.0.prepare(query)?.query_map([], |row| row.try_into())?.collect()
    }

    pub fn create_token(&self, name: &str) -> Result<String> {
        let add = "INSERT INTO users (name) VALUES (?) ON CONFLICT DO UPDATE SET name = name RETURNING id";
        self.create_secret(
            &User { id: self.0.query_row(add, [name], |row| row.get(0))?, name: name.into() },
            Purpose::Token,
        )
    }

    /// Tells whether there is such a user.
    pub fn revoke(&self, name: &str) -> Result<bool> {
        self.0.execute("DELETE FROM secrets WHERE user = (SELECT id FROM users WHERE name = ?)", [name])?;
        self.0.prepare("SELECT 1 FROM users WHERE name = ?")?.exists([name])
    }

    pub fn remove(&self, name: &str) -> Result<bool> {
        Ok(self.0.execute("DELETE FROM users WHERE name = ?", [name])? > 0)
    }

    pub fn create_secret(&self, user: &User, purpose: Purpose) -> Result<String> {
        let made = format!("hx{}", secret(40));
        let add = "INSERT INTO secrets VALUES (?, ?, ?, unixepoch() + ?)";
        self.0.execute(add, params![digest(&made), user.id, purpose.name(), purpose.seconds()]).map(|_| made)
    }

    pub fn user_with(&self, secret: &str, purpose: Purpose) -> Result<Option<User>> {
        let query = "SELECT id, name FROM secrets JOIN users ON id = user
            WHERE digest = ? AND purpose = ? AND (expires IS NULL OR expires > unixepoch())";
        let user_of = |row: &rusqlite::Row| Ok(User { id: row.get(0)?, name: row.get(1)? });
        self.0.query_row(query, params![digest(secret), purpose.name()], user_of).optional()
    }

    pub fn forget_secret(&self, secret: &str) -> Result<()> {
        self.0.execute("DELETE FROM secrets WHERE digest = ?", [digest(secret)]).map(drop)
    }

    pub fn count_turn(&self, user: &User, tokens: &Tokens) -> Result<()> {
        let add = "INSERT INTO usage VALUES (?1, date(), 1, ?2, ?3) ON CONFLICT DO UPDATE
            SET turns = turns + 1, input_tokens = input_tokens + ?2, output_tokens = output_tokens + ?3";
        self.0.execute(add, params![user.id, tokens.input_tokens, tokens.output_tokens]).map(drop)
    }

    /// The latest day first.
    pub fn usage_of(&self, user: &User) -> Result<Vec<Usage>> {
        let query = "SELECT day, turns, input_tokens, output_tokens FROM usage WHERE user = ? ORDER BY day DESC";
        let usage_of =
            |row: &rusqlite::Row| Ok(Usage { day: row.get(0)?, counts: [row.get(1)?, row.get(2)?, row.get(3)?] });
        self.0.prepare(query)?.query_map([user.id], usage_of)?.collect()
    }

    pub fn add_share(&self, user: &User, title: &str, document: &str, days: u32) -> Result<String> {
        let id = secret(SHARE_ID_LETTERS);
        let add = "INSERT INTO shares VALUES (?, ?, ?, ?, unixepoch(), unixepoch() + ?, ?)";
        let seconds = i64::from(days) * DAY_SECONDS;
        self.0.execute(add, params![id, user.id, title, document.len() as i64, seconds, document]).map(|_| id)
    }

    pub fn share(&self, id: &str) -> Result<Option<Share>> {
        Ok(self.shares_where("shares.id = ?", id)?.pop())
    }

    pub fn shares_of(&self, user: &User) -> Result<Vec<Share>> {
        self.shares_where("user = ?", user.id)
    }

    pub fn document(&self, id: &str) -> Result<Option<String>> {
        self.0
            .query_row("SELECT document FROM shares WHERE id = ? AND expires > unixepoch()", [id], |row| row.get(0))
            .optional()
    }

    pub fn delete_share(&self, user: &User, id: &str) -> Result<bool> {
        Ok(self.0.execute("DELETE FROM shares WHERE id = ? AND user = ?", params![id, user.id])? > 0)
    }

    pub fn sweep(&self) -> Result<()> {
        self.0.execute_batch(
            "DELETE FROM shares WHERE expires <= unixepoch(); DELETE FROM secrets WHERE expires <= unixepoch()",
        )
    }

    fn shares_where(&self, condition: &'static str, value: impl rusqlite::ToSql) -> Result<Vec<Share>> {
        let query = format!(
            "SELECT shares.id, title, name, bytes, date(expires, 'unixepoch') FROM shares JOIN users ON users.id = user
            WHERE {condition} AND expires > unixepoch() ORDER BY created DESC"
        );
        let share_of = |row: &rusqlite::Row| {
            row.try_into().map(|(id, title, owner, bytes, expires)| Share { id, title, owner, bytes, expires })
        };
        self.0.prepare(&query)?.query_map([value], share_of)?.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_expired_is_gone_at_once_and_swept_later() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(folder.path()).unwrap();
        let token = database.create_token("someone").unwrap();
        let user = database.user_with(&token, Purpose::Token).unwrap().unwrap();
        let link = database.create_secret(&user, Purpose::Link).unwrap();
        let share = database.add_share(&user, "title", "document", 1).unwrap();
        assert!(
            database.document(&share).unwrap().is_some()
                && database.user_with(&link, Purpose::Token).unwrap().is_none()
        );

        database
            .0
            .execute_batch("UPDATE shares SET expires = expires - 86400; UPDATE secrets SET expires = expires - 120")
            .unwrap();
        assert!(database.document(&share).unwrap().is_none() && database.share(&share).unwrap().is_none());
        assert!(database.user_with(&link, Purpose::Link).unwrap().is_none());
        database.sweep().unwrap();
        assert_eq!(database.users().unwrap(), [("someone".into(), 1, 0)]);

        database.0.execute_batch("PRAGMA user_version = 2").unwrap();
        assert!(Database::open(folder.path()).is_err_and(|error| error.to_string().contains("newer")));
    }
}
