--- What the user does to a session, from any picker or command.
local Rows = require("hypex.ui.rows")
local chat = require("hypex.chat")
local dialog = require("hypex.ui.dialog")
local draft = require("hypex.sessions.draft")
local fuzzy = require("hypex.ui.fuzzy")
local host = require("hypex.host")

local M = {}

---@class hypex.SessionItem : hypex.PickerItem
---@field id string
---@field title string

---@param switch table
function M.switch(switch)
  draft.switch(switch)
  chat.open({ focus = true })
end

---@param session { id: string }
function M.open(session)
  M.switch({ to = "stored", id = session.id })
end

---@param session { id: string }
function M.fork(session)
  M.switch({ to = "fork", id = session.id })
end

---@param session { id: string }
---@param is_archived boolean
function M.set_archived(session, is_archived)
  host.command({ type = "session", action = "set_archived", id = session.id, is_archived = is_archived })
end

---@param session { id: string }
---@param title string
function M.set_title(session, title)
  host.command({ type = "session", action = "rename", id = session.id, title = title })
end

---@param session { id: string, title: string }
---@param afterwards? fun()
function M.rename(session, afterwards)
  vim.ui.input({ prompt = "Title: ", default = session.title }, function(title)
    if title and title:find("%S") then
      M.set_title(session, title)
    end
    if afterwards then
      vim.schedule(afterwards)
    end
  end)
end

---@param session { id: string, title: string }
---@param afterwards? fun()
function M.delete(session, afterwards)
  local function delete()
    draft.switch({ to = "after_deleting", id = session.id })
  end
  dialog.open({
    title = "Delete this session?",
    rows = Rows.new()
      :add(session.title)
      :add("\nIts chat and its checkpoints go for good. Your files stay.", "HypexMuted"),
    choices = { { key = "y", label = "delete", run = delete } },
    is_risky = true,
    afterwards = afterwards,
  })
end

---@param query { query: string, is_archived: boolean, limit: integer, is_quick: boolean }
---@param answer fun(sessions: hypex.SessionItem[], total?: integer)
function M.search(query, answer)
  host.look_up(vim.tbl_extend("error", query, { lookup = "sessions" }), function(found)
    answer(fuzzy.items_of(found), found.total)
  end)
end

---@param session { id: string }
---@param query string
---@param answer fun(preview: { rows: hypex.Rows, focus?: integer })
function M.preview(session, query, answer)
  host.look_up({ lookup = "session_preview", id = session.id, query = query }, answer)
end

return M
