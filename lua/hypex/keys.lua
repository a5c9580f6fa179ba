--- The keys of each place, as the options change them.
local config = require("hypex.config")
local notify = require("hypex.ui.notify")

local M = {}

---@alias hypex.KeyScope "global"|"chat"|"transcript"|"input"|"card"|"popup"|"picker"|"sessions"|"review"|"artifact"

---@class hypex.Binding
---@field action string
---@field keys string[]
---@field description string
---@field modes string[]

---@param action string
---@param keys string
---@param description string
---@param modes? string
---@return hypex.Binding
local function binding(action, keys, description, modes)
  return { action = action, keys = vim.split(keys, " "), description = description, modes = vim.split(modes or "n", "") }
end

---@type table<hypex.KeyScope, hypex.Binding[]>
M.DEFAULTS = {
  -- Mapped everywhere in Normal mode, and in the input in Insert mode.
  global = {
    binding("new_session", "<C-M-n>", "start a new session", "i"),
    binding("undo", "<C-M-z>", "undo the agent's last batch", "i"),
    binding("rewind", "<C-M-r>", "rewind the last exchange", "i"),
    binding("card", "g<CR>", "go to the waiting card", "i"),
  },
  chat = {
    binding("interrupt", "<C-c>", "stop the turn", "ni"),
    binding("cycle_mode", "<S-Tab>", "cycle Approve, Auto, Plan", "ni"),
    binding("switch", "<Tab>", "go to the card, else the other window"),
    binding("new_session", "gn", "start a new session"),
    binding("sessions", "go", "list the sessions"),
    binding("undo", "gz", "undo the agent's last batch"),
    binding("redo", "gZ", "redo what was undone"),
    binding("rewind", "gr", "rewind the last exchange"),
    binding("timeline", "gl", "show the timeline"),
    binding("review", "gv", "review the last turn's changes"),
    binding("prompt", "gi", "inspect the prompt"),
    binding("model", "gM", "choose a model"),
    binding("profile", "gp", "choose a profile"),
    binding("pins", "gP", "list and remove pins"),
    binding("artifacts", "gA", "list the artifacts"),
    binding("account", "gU", "sign in, or open the account"),
    binding("settings", "gs", "show settings and grants"),
    binding("maximise", "gm", "maximise or restore"),
    binding("close", "q", "close the chat"),
    binding("help", "g?", "list the keys"),
  },
  transcript = {
    binding("activate", "<CR> <2-LeftMouse>", "open a fold, or jump to path:line"),
    binding("fold", "za", "open or close a fold"),
    binding("jump", "gf", "jump to path:line"),
    binding("yank_code", "gy", "yank the code block"),
    binding("write", "i a", "go to the input"),
  },
  input = {
    binding("submit", "<CR>", "send", "ni"),
    binding("newline", "<S-CR> <C-j>", "start a new line", "i"),
    binding("older", "<Up>", "recall an older message", "ni"),
    binding("newer", "<Down>", "recall a newer message", "ni"),
    binding("card", "<Tab>", "go to the card, from an empty input", "i"),
  },
  popup = {
    binding("next_suggestion", "<Down> <C-n>", "select the next", "i"),
    binding("previous_suggestion", "<Up> <C-p>", "select the previous", "i"),
    binding("insert", "<Tab>", "insert it", "i"),
    binding("accept", "<CR>", "insert it, unless it is typed out", "i"),
    binding("dismiss", "<Esc>", "close the popup", "i"),
  },
  card = {
    binding("allow", "y", "allow"),
    binding("deny", "n", "deny"),
    binding("deny_with_reason", "r", "deny with a reason"),
    binding("always", "a", "always allow"),
    binding("compare", "d", "show a side-by-side diff"),
    binding("leave", "q <Esc>", "leave it waiting"),
    binding("interrupt", "<C-c>", "stop the turn"),
    binding("help", "g?", "list the keys"),
  },
  picker = {
    binding("choose", "<CR>", "choose", "ni"),
    binding("next", "<Down> <C-n>", "select the next", "ni"),
    binding("previous", "<Up> <C-p>", "select the previous", "ni"),
    binding("scroll_down", "<C-d>", "scroll the preview down", "ni"),
    binding("scroll_up", "<C-u>", "scroll the preview up", "ni"),
    binding("close", "<Esc> <C-c>", "close", "ni"),
  },
  sessions = {
    binding("rename", "<C-r>", "rename", "ni"),
    binding("delete", "<C-x>", "delete", "ni"),
    binding("fork", "<C-f>", "fork", "ni"),
    binding("archive", "<C-e>", "archive, or bring back", "ni"),
    binding("archived", "<C-a>", "show the archived ones, or the others", "ni"),
  },
  artifact = {
    binding("browse", "o", "open the preview"),
    binding("yank", "Y", "yank its address"),
    binding("compare", "d <CR>", "compare the version with the latest"),
    binding("roll_back", "r", "roll back to the version"),
    binding("share", "s", "share the version"),
    binding("close", "q", "close the panel"),
    binding("help", "g?", "list the keys"),
  },
  review = {
    binding("next", "]h", "go to the next hunk"),
    binding("previous", "[h", "go to the previous hunk"),
    binding("keep", "ghk", "keep the hunk"),
    binding("revert", "ghr", "revert the hunk"),
    binding("keep_file", "ghK", "keep the rest of the file"),
    binding("revert_file", "ghR", "revert the rest of the file"),
    binding("compare", "ghd", "show a side-by-side diff"),
    binding("comment", "ghc", "send the agent a comment on the hunk"),
    binding("quickfix", "ghl", "send the hunks to the quickfix list"),
    binding("finish", "ghq", "end the review"),
    binding("help", "gh?", "list the keys"),
  },
}

local SCOPES = { "input", "popup", "transcript", "chat", "card", "picker", "sessions", "review", "artifact", "global" }
local OWNER = "Hypex: "

---@param scope hypex.KeyScope
---@param action string
---@return hypex.Binding?
local function find(scope, action)
  return vim.iter(M.DEFAULTS[scope] or {}):find(function(each)
    return each.action == action
  end)
end

---@param scope hypex.KeyScope
---@param action string
---@return string[]
function M.of(scope, action)
  local options = config.get().keys
  if options == false or options[scope] == false then
    return {}
  end
  local chosen = vim.tbl_get(options, scope, action)
  if chosen == false then
    return {}
  elseif type(chosen) == "string" then
    return { chosen }
  end
  return vim.islist(chosen) and chosen or assert(find(scope, action)).keys
end

--- An action's first key, as a hint spells it.
---@param scope hypex.KeyScope
---@param action string
---@return string?
function M.label(scope, action)
  local key = M.of(scope, action)[1]
  return key and (key:gsub("^<CR>$", "Enter"):gsub("^<([^<>]+)>$", "%1"))
end

---@param scope hypex.KeyScope
---@param labels [string, string][] the action, and what to call it
---@param actions table<string, fun()>
---@return hypex.Button[]
function M.buttons(scope, labels, actions)
  return vim.tbl_map(function(label)
    local key = M.label(scope, label[1])
    return { text = key and key .. " " .. label[2] or label[2], run = actions[label[1]] }
  end, labels)
end

---@type fun()
M.pending = function() end

--- Keys that run the function, for where it cannot be called. Only the latest one is kept.
---@param run fun()
---@return string
function M.running(run)
  M.pending = run
  return "<Cmd>lua require('hypex.keys').pending()<CR>"
end

---@param maps vim.api.keyset.get_keymap[]
---@param buffer? integer
local function unmap_ours(maps, buffer)
  for _, map in ipairs(maps) do
    if vim.startswith(map.desc or "", OWNER) then
      vim.keymap.del(map.mode, map.lhs, { buffer = buffer })
    end
  end
end

--- With `actions`, only the keys of those are mapped. Where scopes share a key, the first that takes it wins.
---@param buffer integer
---@param scopes hypex.KeyScope[]
---@param actions? table<string, fun(): false?>
function M.map(buffer, scopes, actions)
  unmap_ours(
    vim.list_extend(vim.api.nvim_buf_get_keymap(buffer, "n"), vim.api.nvim_buf_get_keymap(buffer, "i")),
    buffer
  )
  ---@type table<string, string[]>
  local chains = vim.defaulttable(function()
    return {}
  end)
  local function press(chain, key)
    for _, action in ipairs(chain) do
      if (actions or require("hypex.actions"))[action]() ~= false then
        return
      end
    end
    vim.api.nvim_feedkeys(vim.keycode(key), "in", false)
  end
  for _, scope in ipairs(scopes) do
    for _, each in ipairs(M.DEFAULTS[scope]) do
      for _, key in ipairs((not actions or actions[each.action]) and M.of(scope, each.action) or {}) do
        -- A global key that is no chord, such as g<CR>, would get in the way of typing.
        local is_text = scope == "global" and not key:upper():find("^<[CMAD]%-[^<>]+>$")
        for _, mode in ipairs(is_text and {} or each.modes) do
          local chain = chains[mode .. vim.keycode(key)]
          table.insert(chain, each.action)
          vim.keymap.set(mode, key, function()
            press(chain, key)
          end, { buffer = buffer, nowait = true, desc = OWNER .. each.description })
        end
      end
    end
  end
end

--- Maps a scope in one of the user's buffers. The result is for `give_back`.
---@param buffer integer
---@param scope hypex.KeyScope
---@param actions table<string, fun()>
---@return table[]
function M.borrow(buffer, scope, actions)
  local theirs = vim.api.nvim_buf_get_keymap(buffer, "n")
  M.map(buffer, { scope }, actions)
  return theirs
end

---@param buffer integer
---@param theirs table[]
function M.give_back(buffer, theirs)
  M.map(buffer, {})
  vim.api.nvim_buf_call(buffer, function()
    for _, map in ipairs(theirs) do
      if vim.fn.maparg(map.lhs, "n", false, true).buffer ~= 1 then
        vim.fn.mapset(map)
      end
    end
  end)
end

local function check_options()
  for scope, actions in pairs(config.get().keys or {}) do
    if not M.DEFAULTS[scope] or (actions and type(actions) ~= "table") then
      notify.error(("Option keys.%s: expected a table for one of %s."):format(scope, table.concat(SCOPES, ", ")))
    else
      for action, key in pairs(actions or {}) do
        if not find(scope, action) or not (key == false or type(key) == "string" or vim.islist(key)) then
          notify.error(("Option keys.%s.%s: no such action, or not a key. See :help hypex-keys."):format(scope, action))
        end
      end
    end
  end
end

--- A default key is taken only where the user has no map of their own.
function M.map_global()
  vim.g.hypex_keys_applied = true
  check_options()
  unmap_ours(vim.api.nvim_get_keymap("n"))
  for _, each in ipairs(M.DEFAULTS.global) do
    local keys = M.of("global", each.action)
    for _, key in ipairs(keys) do
      if keys ~= each.keys or vim.fn.maparg(key, "n") == "" then
        local plug = "<Plug>(hypex-" .. each.action:gsub("_", "-") .. ")"
        vim.keymap.set("n", key, plug, { desc = OWNER .. each.description })
      end
    end
  end
end

---@param scopes? hypex.KeyScope[]
function M.show_help(scopes)
  local rows = require("hypex.ui.rows").new()
  for _, scope in ipairs(scopes or SCOPES) do
    rows:add(scope == "chat" and "Both, in Normal mode" or scope:gsub("^%l", string.upper), "HypexAccent")
    for _, each in ipairs(M.DEFAULTS[scope]) do
      local keys = M.of(scope, each.action)
      if #keys > 0 then
        rows:add(("  %-19s %s"):format(table.concat(keys, " "), each.description))
      end
    end
  end
  require("hypex.ui.dialog").open({ title = "Hypex keys", rows = rows, choices = {} })
end

return M
