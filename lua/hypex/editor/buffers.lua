--- Answers the host's questions about file buffers, and applies its changes to them.
local language = require("hypex.editor.language")

local M = {}

local BOM = "\239\187\191"
local LINE_ENDINGS = { unix = "\n", dos = "\r\n", mac = "\r" }
--- What Neovim hands over in a millisecond or two.
local SLICE_LINES = 5000

--- Buffers whose file changed under their unsaved text. Neovim tells of that only once.
---@type table<integer, true>
local diverged = {}

---@param which "loaded"|"listed"|"unsaved"
---@return { id: integer, name: string, unsaved: boolean, version: integer }[]
function M.list(which)
  local listed = {}
  for _, id in ipairs(vim.api.nvim_list_bufs()) do
    if which == "listed" and vim.bo[id].buflisted or which ~= "listed" and vim.api.nvim_buf_is_loaded(id) then
      local name, options = vim.api.nvim_buf_get_name(id), vim.bo[id]
      if name:sub(1, 1) == "/" and (options.modified or which ~= "unsaved") and options.buftype == "" then
        table.insert(
          listed,
          { id = id, name = name, unsaved = options.modified, version = vim.api.nvim_buf_get_changedtick(id) }
        )
      end
    end
  end
  return listed
end

--- Runs `command` in the buffer with a handler for `event` that only that one command sees.
---@param buffer integer
---@param command string
---@param event string
---@param handler fun()
local function intercept(buffer, command, event, handler)
  local autocommand = vim.api.nvim_create_autocmd(event, { buffer = buffer, callback = handler })
  local succeeded, failure = pcall(vim.api.nvim_buf_call, buffer, function()
    vim.cmd(command)
  end)
  vim.api.nvim_del_autocmd(autocommand)
  assert(succeeded, failure)
end

---@param buffer integer
---@return boolean
local function has_diverged(buffer)
  local description = vim.api.nvim_buf_call(buffer, function()
    return vim.fn.execute("file!")
  end)
  -- For a buffer older than its file, :checktime would prompt past any handler.
  local exists = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer)) ~= nil
  if not exists or description:find(vim.fn.gettext("[New]"), 1, true) then
    return exists
  end
  intercept(buffer, "silent! checktime " .. buffer, "FileChangedShell", function()
    vim.v.fcs_choice = ""
    diverged[buffer] = diverged[buffer] or vim.v.fcs_reason == "conflict" or nil
  end)
  return diverged[buffer] == true
end

--- When each buffer was last read.
---@type table<integer, integer>
local read_at = {}
local group = vim.api.nvim_create_augroup("hypex.buffers", {})
vim.api.nvim_create_autocmd({ "BufWritePost", "BufReadPost", "BufUnload" }, {
  group = group,
  callback = function(event)
    if event.match == vim.api.nvim_buf_get_name(event.buf) then
      diverged[event.buf], read_at[event.buf] = nil, event.event == "BufReadPost" and vim.uv.now() or nil
    end
  end,
})
-- Neovim noticed the change by itself, and the buffer was not reloaded for it.
vim.api.nvim_create_autocmd("FileChangedShellPost", {
  group = group,
  callback = function(event)
    local was_reloaded = not vim.bo[event.buf].modified and vim.uv.now() - (read_at[event.buf] or 0) < 1000
    diverged[event.buf] = not was_reloaded or nil
  end,
})

---@param buffer integer
---@return boolean
local function is_utf8(buffer)
  return vim.bo[buffer].fileencoding == "" or vim.bo[buffer].fileencoding == "utf-8"
end

--- The host can work out this buffer's lines from its bytes.
---@param buffer integer
---@return boolean
local function is_plain(buffer)
  return is_utf8(buffer) and vim.bo[buffer].fileformat ~= "mac"
end

--- What :write would put on disk, short of adding a final newline.
---@param buffer integer
---@param lines string joined by LF
---@return string?
local function encode(buffer, lines)
  local options = vim.bo[buffer]
  local ending = LINE_ENDINGS[options.fileformat]
  local text = ending == "\n" and lines or lines:gsub("\n", ending)
  text = (options.bomb and BOM or "") .. text .. (options.endofline and text ~= "" and ending or "")
  if is_utf8(buffer) then
    return text
  end
  local bytes = vim.iconv(text, "utf-8", options.fileencoding)
  return bytes and vim.iconv(bytes, options.fileencoding, "utf-8") == text and bytes or nil
end

--- The start of the long buffer that is being read.
---@type { id: integer, version: integer, slices: string[] }?
local reading

--- The lines joined by LF. A long buffer takes several calls, so that keys get their turn in between.
---@param id integer
---@param slices_read integer
---@return string?
local function read_on(id, slices_read)
  local version, count = vim.api.nvim_buf_get_changedtick(id), vim.api.nvim_buf_line_count(id)
  local slices, earlier = {}, reading
  if earlier and earlier.id == id and earlier.version == version and #earlier.slices == slices_read then
    slices = earlier.slices
  end
  -- An interrupted read takes all at once, or steady typing would never let it end.
  local first = #slices * SLICE_LINES
  local last = #slices == slices_read and math.min(first + SLICE_LINES, count) or count
  table.insert(slices, table.concat(vim.api.nvim_buf_get_lines(id, first, last, true), "\n"))
  reading = last < count and { id = id, version = version, slices = slices } or nil
  return not reading and table.concat(slices, "\n") or nil
end

---@param request { id: integer, max_bytes: integer, slices_read: integer }
---@return table?
function M.text(request)
  local id = request.id
  if not vim.api.nvim_buf_is_loaded(id) then
    return nil
  end
  if vim.api.nvim_buf_get_offset(id, vim.api.nvim_buf_line_count(id)) > request.max_bytes then
    return { failure = ("The file is too large: the limit is %d MB."):format(request.max_bytes / 2 ^ 20) }
  end
  local lines = read_on(id, request.slices_read)
  if not lines then
    return { slices_read = request.slices_read + 1 }
  end
  local text = { id = id, lines = lines, diverged = false, is_utf8 = is_plain(id) }
  text.has_language_server = #language.clients({ bufnr = id }) > 0
  if vim.bo[id].modified then
    text.unsaved, text.diverged = encode(id, lines), has_diverged(id)
    if not text.unsaved then
      return { failure = "The file's unsaved text does not fit its encoding, " .. vim.bo[id].fileencoding .. "." }
    end
  end
  text.version = vim.api.nvim_buf_get_changedtick(id)
  return text
end

---@class hypex.BufferPatch
---@field hunks { first: integer, last: integer, lines: string[] }[] from the bottom up
---@field fileformat? string
---@field bomb boolean
---@field endofline boolean

---@param buffer integer
---@param patch hypex.BufferPatch
---@param stays_unsaved boolean
local function apply_patch(buffer, patch, stays_unsaved)
  local options = vim.bo[buffer]
  local was_modifiable, was_readonly = options.modifiable, options.readonly
  options.modifiable, options.readonly = true, false
  -- Set first, so that undo does not lead to a text that passes for saved.
  options.modified = options.modified or stays_unsaved
  for _, hunk in ipairs(patch.hunks) do
    if #hunk.lines == 1 and hunk.last == hunk.first + 1 then
      -- Changed rather than replaced, the line keeps its signs.
      vim.api.nvim_buf_set_text(buffer, hunk.first, 0, hunk.first, -1, hunk.lines)
    else
      vim.api.nvim_buf_set_lines(buffer, hunk.first, hunk.last, true, hunk.lines)
    end
  end
  options.fileformat, options.bomb, options.endofline =
    patch.fileformat or options.fileformat, patch.bomb, patch.endofline
  -- The bytes are on disk already. This write only updates Neovim's timestamp, and fires no formatter.
  intercept(buffer, "silent write!", "BufWriteCmd", function()
    options.modified = stays_unsaved
  end)
  options.modifiable, options.readonly = was_modifiable, was_readonly
end

---@param buffer integer
---@param keeps_encoding boolean
local function reload(buffer, keeps_encoding)
  local encoding = keeps_encoding and not is_utf8(buffer) and " ++enc=" .. vim.bo[buffer].fileencoding or ""
  local undoreload = vim.o.undoreload
  vim.o.undoreload = -1
  vim.api.nvim_buf_call(buffer, function()
    vim.cmd("silent! keepalt keepjumps edit!" .. encoding)
  end)
  vim.o.undoreload = undoreload
end

---@param buffer integer
local function close_undo_step(buffer)
  vim.api.nvim_buf_call(buffer, function()
    vim.cmd("noautocmd let &l:undolevels = &l:undolevels")
  end)
end

--- Neovim moves the cursor along with its line, but not the other end of a selection.
---@param buffer integer
---@param change fun()
local function keeping_selection(buffer, change)
  if buffer ~= vim.api.nvim_get_current_buf() or not vim.fn.mode():find("^[vV\22]") then
    return change()
  end
  local namespace, anchor = vim.api.nvim_create_namespace("hypex.buffers"), vim.fn.getpos("v")
  local mark = vim.api.nvim_buf_set_extmark(buffer, namespace, anchor[2] - 1, anchor[3] - 1, { strict = false })
  change()
  local row, column = unpack(vim.api.nvim_buf_get_extmark_by_id(buffer, namespace, mark, {}))
  vim.api.nvim_buf_del_extmark(buffer, namespace, mark)
  vim.cmd("normal! o")
  vim.fn.cursor(row + 1, column + 1)
  vim.cmd("normal! o")
end

--- File and buffer change in one go, so that no keystroke or autosave can come between them.
---@param request { id: integer, version: integer, stays_unsaved: boolean, patch?: hypex.BufferPatch, file?: { staged: string, target: string, in_place: boolean } }
---@return boolean|{ failure: string }
function M.update(request)
  local buffer, file = request.id, request.file
  if not vim.api.nvim_buf_is_loaded(buffer) or vim.api.nvim_buf_get_changedtick(buffer) ~= request.version then
    return false
  end
  -- An open completion remembers its line by number, and would delete from there. The host tries again.
  if
    buffer == vim.api.nvim_get_current_buf()
    and vim.fn.mode():find("^[iR]")
    and vim.fn.complete_info({ "mode" }).mode ~= ""
  then
    vim.api.nvim_feedkeys(vim.keycode("<C-x><C-z>"), "in", false)
    return false
  end
  local patch = is_plain(buffer) and request.patch
  if not vim.o.write then
    return { failure = "Nothing was written: the user has turned writing off in Neovim ('nowrite')." }
  elseif not patch and vim.fn.getcmdwintype() ~= "" then
    return { failure = "Nothing was written: the user has the command-line window open. Try again later." }
  end
  if file then
    local committed, cause = (file.in_place and vim.uv.fs_copyfile or vim.uv.fs_rename)(file.staged, file.target)
    if not committed then
      return { failure = "Cannot write the file: " .. cause }
    end
  end
  close_undo_step(buffer)
  keeping_selection(buffer, function()
    if patch then
      apply_patch(buffer, patch, request.stays_unsaved)
    else
      reload(buffer, file ~= nil)
    end
  end)
  diverged[buffer] = nil
  close_undo_step(buffer)
  return true
end

---@param real_path string
---@return boolean
function M.has_unsaved(real_path)
  return vim.iter(M.list("unsaved")):any(function(buffer)
    return (vim.uv.fs_realpath(buffer.name) or buffer.name) == real_path
  end)
end

return M
