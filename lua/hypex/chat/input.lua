--- The buffer in which a message is written, and the recall of earlier ones.
local M = {}

local namespace = vim.api.nvim_create_namespace("hypex.input")
---@type integer?
local buffer
---@type string[]
local history = {}
--- How far back the shown message is. At 0 it is the draft.
local depth = 0
local draft = ""

local function on_change()
  require("hypex.chat.layout").fit()
  M.show_hint_if_empty(require("hypex.chat.bars").input_hint())
  require("hypex.sessions.draft").changed()
end

---@return integer
function M.buffer()
  if not buffer or not vim.api.nvim_buf_is_loaded(buffer) then
    buffer = vim.api.nvim_create_buf(false, true)
    require("hypex.ui.window").name_buffer(buffer, "input")
    vim.bo[buffer].textwidth = 0
    vim.bo[buffer].filetype = "hypex-input"
    vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "TextChangedP" }, {
      buffer = buffer,
      callback = on_change,
    })
    vim.api.nvim_create_autocmd({ "TextChangedI", "CursorMovedI", "InsertLeave", "WinLeave" }, {
      buffer = buffer,
      callback = function(event)
        require("hypex.chat.popup")[event.event:find("Leave") and "close" or "update"]()
      end,
    })
    require("hypex.ui.window").keep_completion_out(buffer)
    require("hypex.ui.mouse").map(buffer, require("hypex.chat.popup").click)
    -- A click on the empty input is for typing.
    vim.keymap.set("n", "<LeftRelease>", function()
      return M.is_empty() and vim.fn.getmousepos().winid == vim.fn.win_getid() and "i" or "<LeftRelease>"
    end, { buffer = buffer, expr = true })
    M.map_keys()
  end
  return buffer
end

function M.map_keys()
  require("hypex.keys").map(M.buffer(), { "popup", "chat", "input", "global" })
end

---@return boolean
function M.is_empty()
  return vim.api.nvim_buf_line_count(M.buffer()) == 1 and vim.api.nvim_buf_get_lines(M.buffer(), 0, 1, true)[1] == ""
end

---@return string
function M.text()
  return table.concat(vim.api.nvim_buf_get_lines(M.buffer(), 0, -1, true), "\n")
end

---@param text string
local function set_text(text)
  local lines = vim.split(text, "\n", { plain = true })
  vim.api.nvim_buf_set_lines(M.buffer(), 0, -1, true, lines)
  for _, window in ipairs(vim.fn.win_findbuf(M.buffer())) do
    vim.api.nvim_win_set_cursor(window, { #lines, #lines[#lines] })
  end
  on_change()
end

---@param hint string
function M.show_hint_if_empty(hint)
  local text = M.is_empty() and { { hint, "HypexMuted" } } or nil
  vim.api.nvim_buf_set_extmark(M.buffer(), namespace, 0, 0, { id = 1, virt_text = text, virt_text_win_col = 0 })
end

--- Empties the input. A draft that was set aside for a recalled message comes back.
---@return string
function M.take()
  local text = M.text()
  set_text(depth > 0 and draft or "")
  depth = 0
  return text
end

--- Also out of reach of undo, which would bring one session's text into another.
function M.clear()
  local levels = vim.bo[M.buffer()].undolevels
  vim.bo[M.buffer()].undolevels, depth = -1, 0
  set_text("")
  vim.bo[M.buffer()].undolevels = levels
end

--- Also while a recalled message stands in its place.
---@return string
function M.draft()
  return depth > 0 and draft ~= "" and draft or M.text()
end

--- Puts unsent messages before whatever the user has typed since.
---@param messages string[]
function M.give_back(messages)
  if #messages > 0 then
    set_text(table.concat(messages, "\n\n") .. (M.is_empty() and "" or "\n\n" .. M.text()))
  end
end

---@param text string
function M.prepend(text)
  set_text(text .. M.text())
end

---@param message string
function M.remember(message)
  if history[#history] ~= message then
    table.insert(history, message)
  end
end

---@param messages string[]
function M.set_history(messages)
  history, depth = messages, 0
end

---@param step 1|-1
---@param edge_line integer
---@return false?
local function recall(step, edge_line)
  if vim.fn.pumvisible() == 1 or vim.fn.line(".") ~= edge_line or depth + step < 0 or depth + step > #history then
    return false
  end
  draft = depth == 0 and M.text() or draft
  depth = depth + step
  set_text(depth == 0 and draft or history[#history + 1 - depth])
end

---@return false?
function M.recall_older()
  return recall(1, 1)
end

---@return false?
function M.recall_newer()
  return recall(-1, vim.fn.line("$"))
end

return M
