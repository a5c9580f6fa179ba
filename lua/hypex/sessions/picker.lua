--- The list of sessions, in the picker that the options name.
local fuzzy = require("hypex.ui.fuzzy")
local notify = require("hypex.ui.notify")
local picker = require("hypex.ui.picker")
local sessions = require("hypex.sessions")

local M = {}

--- vim.ui.select cannot ask for more, so it gets all.
local MAX_SELECTABLE = 100000

--- What the `sessions` keys do, in any picker.
---@param is_archived boolean
---@param reopen fun(is_archived: boolean)
---@return table<string, hypex.PickerAction>
function M.actions(is_archived, reopen)
  local function again()
    reopen(is_archived)
  end
  local function then_again(act)
    return function(session)
      act(session, again)
    end
  end
  local function archive(session)
    sessions.set_archived(session, not is_archived)
    again()
  end
  local function show_others()
    reopen(not is_archived)
  end
  return {
    rename = { label = "rename", run = then_again(sessions.rename) },
    delete = { label = "delete", run = then_again(sessions.delete) },
    fork = { label = "fork", run = sessions.fork },
    archive = { label = is_archived and "restore" or "archive", run = archive },
    archived = { label = is_archived and "others" or "archived", run = show_others, needs_no_item = true },
  }
end

---@param is_archived boolean
---@return string
function M.title(is_archived)
  return is_archived and "Archived sessions" or "Sessions"
end

---@param is_archived boolean
---@param query? string
local function open_own(is_archived, query)
  local is_opening = true
  ---@type hypex.PickerSearch
  local function search(typed, answer)
    query = typed
    local function ask(is_quick)
      local limit = is_quick and vim.o.lines or fuzzy.MAX_LISTED
      sessions.search(
        { query = typed, is_archived = is_archived, limit = limit, is_quick = is_quick },
        function(found, total)
          answer(found, total and tostring(total))
          if is_quick then
            -- After the first page is on screen.
            vim.defer_fn(function()
              ask(false)
            end, 10)
          end
        end
      )
    end
    ask(is_opening and typed == "")
    is_opening = false
  end
  picker.open({
    title = M.title(is_archived),
    verb = "open",
    query = query,
    search = search,
    request_preview = function(session)
      sessions.preview(session, query or "", function(preview)
        picker.show_preview(session.id, preview.rows, preview.focus)
      end)
    end,
    on_choose = sessions.open,
    scope = "sessions",
    actions = M.actions(is_archived, function(shows_archived)
      open_own(shows_archived, query)
    end),
  })
end

---@param is_archived boolean
local function open_select(is_archived)
  sessions.search({ query = "", is_archived = is_archived, limit = MAX_SELECTABLE, is_quick = false }, function(found)
    table.insert(found, { text = is_archived and "Other sessions…" or "Archived sessions…" })
    local function text_of(item)
      return item.text
    end
    -- Scheduled, since the host's updates would wait for the answer.
    vim.schedule(function()
      vim.ui.select(
        found,
        { prompt = M.title(is_archived), kind = "hypex-session", format_item = text_of },
        function(item)
          if item and item.id then
            sessions.open(item)
          elseif item then
            open_select(not is_archived)
          end
        end
      )
    end)
  end)
end

---@param is_archived boolean
function M.open(is_archived)
  local chosen = require("hypex.config").get().session_picker
  if chosen == "select" then
    open_select(is_archived)
  elseif chosen == "builtin" then
    open_own(is_archived)
  elseif pcall(require, "telescope") then
    require("hypex.sessions.telescope").open({ archived = is_archived })
  else
    notify.error('Option session_picker is "telescope", which is not installed. Install it, or remove the option.')
  end
end

return M
