--- Walks the agent's changes in the real buffers. The host works out the hunks, and keeps or reverts them.
local banner = require("hypex.review.banner")
local chat = require("hypex.chat")
local host = require("hypex.host")
local keys = require("hypex.keys")
local marks = require("hypex.review.marks")
local notify = require("hypex.ui.notify")

local M = {}

local REFRESH_DELAY_MS = 150

---@class hypex.ReviewFile
---@field path string
---@field name string
---@field note string
---@field has_lines boolean
---@field hunks hypex.ReviewHunk[]
---@field buffer? integer
---@field shadowed_maps? table[] the buffer's own maps that review keys stand in for

---@type hypex.ReviewFile[]
local files = {}
local group = vim.api.nvim_create_augroup("hypex.review", {})
local refresh_timer = assert(vim.uv.new_timer())
---@type table<string, fun()>
local actions = {}

---@return hypex.ReviewFile? file
---@return integer position
local function current_file()
  for position, file in ipairs(files) do
    if file.buffer == vim.api.nvim_get_current_buf() then
      return file, position
    end
  end
  return nil, 0
end

--- Every hunk that is left, in order.
---@return { file: hypex.ReviewFile, position: integer, hunk: hypex.ReviewHunk }[]
local function stops()
  local all = {}
  for position, file in ipairs(files) do
    for _, hunk in ipairs(file.hunks) do
      table.insert(all, { file = file, position = position, hunk = hunk })
    end
  end
  return all
end

local function update_banner()
  local file = current_file()
  if file then
    local count = #stops()
    local text = ("Review: %d hunk%s left, %d here  %s"):format(count, count == 1 and "" or "s", #file.hunks, file.note)
    banner.show(text, actions)
  else
    banner.close()
  end
end

---@param file hypex.ReviewFile
---@param action table
---@param line? integer
local function act(file, action, line)
  host.errand({ errand = "review", path = file.path, line = line or 1, action = action })
end

---@param file hypex.ReviewFile
---@param buffer integer
local function attach(file, buffer)
  file.buffer, file.shadowed_maps = buffer, keys.borrow(buffer, "review", actions)
  if file.has_lines then
    marks.draw(buffer, file.hunks)
    act(file, { kind = "refresh" })
  end
end

local function attach_current_buffer()
  local name = vim.api.nvim_buf_get_name(0)
  local path = not current_file() and (vim.uv.fs_realpath(name) or name)
  for _, file in ipairs(files) do
    if file.path == path and file.has_lines then
      attach(file, vim.api.nvim_get_current_buf())
    end
  end
  update_banner()
end

--- Stands in for a file that has no lines to show.
---@param file hypex.ReviewFile
local function show_placeholder(file)
  local canvas = require("hypex.ui.canvas").new("hypex-change")
  local rows = require("hypex.ui.rows").new():add(file.name, "HypexSubject"):add(file.note)
  canvas:replace_all(rows:add("\nThis change is kept or reverted as a whole.", "HypexMuted"))
  chat.make_way()
  require("hypex.editor.windows").show(canvas.buffer)
  vim.bo[canvas.buffer].bufhidden, vim.bo[canvas.buffer].buflisted = "wipe", false
  attach(file, canvas.buffer)
end

---@param stop { file: hypex.ReviewFile, hunk: hypex.ReviewHunk }
local function go_to(stop)
  if stop.file ~= current_file() then
    if stop.file.has_lines then
      chat.open_file({ path = stop.file.path })
    else
      show_placeholder(stop.file)
    end
  end
  attach_current_buffer()
  marks.reveal(stop.hunk)
end

--- Goes to the first hunk from `line` on, or the last one before it, round the ends.
---@param line integer
---@param is_backwards? boolean
local function step(line, is_backwards)
  local all, here, last_line = stops(), select(2, current_file()), vim.fn.line("$")
  local ahead = #all + 1
  for index = #all, 1, -1 do
    local stop = all[index]
    if stop.position > here or (stop.position == here and math.min(stop.hunk.line, last_line) >= line) then
      ahead = index
    end
  end
  if #all > 0 then
    go_to(all[(ahead - (is_backwards and 2 or 1)) % #all + 1])
  end
end

function actions.next()
  step(vim.fn.line(".") + 1)
end

function actions.previous()
  step(vim.fn.line("."), true)
end

for action, kind in pairs({
  keep = "keep_hunk",
  revert = "revert_hunk",
  keep_file = "keep_file",
  revert_file = "revert_file",
  compare = "compare",
}) do
  actions[action] = function()
    act(assert(current_file(), "not in review"), { kind = kind }, vim.fn.line("."))
  end
end

function actions.comment()
  local file, line = assert(current_file(), "not in review"), vim.fn.line(".")
  vim.ui.input({ prompt = "Tell the agent: " }, function(text)
    if text and text:find("%S") then
      act(file, { kind = "comment", text = text }, line)
    end
  end)
end

function actions.quickfix()
  local function entry(stop)
    local text = stop.file.has_lines and ("+%d -%d"):format(stop.hunk.added, #stop.hunk.removed) or stop.file.note
    return { filename = stop.file.path, lnum = stop.hunk.line, text = text }
  end
  vim.fn.setqflist({}, " ", { title = "Hypex review", items = vim.tbl_map(entry, stops()) })
  vim.cmd("botright copen")
end

function actions.finish()
  host.errand({ errand = "end_review" })
  M.stop()
end

function actions.help()
  keys.show_help({ "review" })
end

function M.stop()
  vim.api.nvim_clear_autocmds({ group = group })
  refresh_timer:stop()
  banner.close()
  local ended = files
  files = {}
  for _, file in ipairs(ended) do
    if file.buffer and vim.api.nvim_buf_is_loaded(file.buffer) then
      marks.clear(file.buffer)
      keys.give_back(file.buffer, file.shadowed_maps)
      if not file.has_lines then
        vim.fn.win_execute(vim.fn.bufwinid(file.buffer), "silent! buffer # | if &buftype != '' | enew | endif")
      end
    end
  end
end

---@param review { files: hypex.ReviewFile[], is_extension: boolean }
function M.start(review)
  if require("hypex.ui.window").postpone(M.start, review) then
    return
  end
  M.stop()
  files = review.files
  vim.api.nvim_create_autocmd("BufUnload", {
    group = group,
    callback = function(event)
      for _, file in ipairs(files) do
        file.buffer = file.buffer ~= event.buf and file.buffer or nil
      end
    end,
  })
  vim.api.nvim_create_autocmd({ "BufEnter", "BufReadPost", "WinEnter", "VimResized" }, {
    group = group,
    callback = vim.schedule_wrap(attach_current_buffer),
  })
  vim.api.nvim_create_autocmd({ "TextChanged", "InsertLeave" }, {
    group = group,
    callback = function()
      local file = current_file()
      if file then
        refresh_timer:start(
          REFRESH_DELAY_MS,
          0,
          vim.schedule_wrap(function()
            act(file, { kind = "refresh" })
          end)
        )
      end
    end,
  })
  if review.is_extension then
    attach_current_buffer()
  else
    go_to(stops()[1])
  end
end

--- The hunk holds lines that the agent did not write.
---@param question { path: string, line: integer, is_whole_file: boolean, rows: hypex.Rows }
function M.confirm_revert(question)
  local function revert()
    local action = { kind = question.is_whole_file and "revert_file" or "revert_hunk", confirmed = true }
    host.errand({ errand = "review", path = question.path, line = question.line, action = action })
  end
  local choices = { { key = "y", label = "revert them too", run = revert } }
  require("hypex.ui.dialog").open({
    title = "Revert your own lines?",
    rows = question.rows,
    choices = choices,
    is_risky = true,
  })
end

---@param change { file: hypex.ReviewFile, moves_on: boolean }
function M.update(change)
  for _, file in ipairs(files) do
    if file.path == change.file.path then
      file.hunks = change.file.hunks
      if file.has_lines and file.buffer and vim.api.nvim_buf_is_loaded(file.buffer) then
        marks.draw(file.buffer, file.hunks)
      end
    end
  end
  if #files > 0 and change.moves_on and #stops() == 0 then
    actions.finish()
    notify.info("Every change is reviewed.")
  elseif change.moves_on and current_file() and vim.fn.mode() == "n" then
    step(vim.fn.line("."))
  else
    update_banner()
  end
end

return M
