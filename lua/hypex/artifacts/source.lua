--- An artifact's source in a buffer of its own. Writing that makes a new version.
local host = require("hypex.host")

local M = {}

local FILETYPES = { html = "html", svg = "svg", jsx = "javascriptreact", tsx = "typescriptreact", mermaid = "mermaid" }

--- By id.
---@type table<string, { buffer: integer, kind: string, text: string }>
local sources = {}

---@param id string
---@return integer?
function M.buffer_of(id)
  local buffer = sources[id] and sources[id].buffer
  return buffer and vim.api.nvim_buf_is_loaded(buffer) and buffer or nil
end

---@param buffer integer
---@return string
local function text_in(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") .. "\n"
end

---@param id string
local function fill(id)
  local source = sources[id]
  local lines = vim.split(source.text:gsub("\n$", ""), "\n", { plain = true })
  if not vim.deep_equal(lines, vim.api.nvim_buf_get_lines(source.buffer, 0, -1, true)) then
    local views = {}
    for _, window in ipairs(vim.fn.win_findbuf(source.buffer)) do
      views[window] = vim.api.nvim_win_call(window, vim.fn.winsaveview)
    end
    vim.api.nvim_buf_set_lines(source.buffer, 0, -1, true, lines)
    for window, view in pairs(views) do
      vim.api.nvim_win_call(window, function()
        vim.fn.winrestview(view)
      end)
    end
  end
  vim.bo[source.buffer].modified = false
end

---@param id string
---@return integer
local function create(id)
  local buffer = vim.api.nvim_create_buf(false, true)
  require("hypex.ui.window").name_buffer(buffer, "artifact/" .. id)
  vim.bo[buffer].buftype = "acwrite"
  vim.api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buffer,
    callback = function(event)
      if event.match ~= vim.api.nvim_buf_get_name(buffer) then
        return require("hypex.ui.notify").error("This buffer is written only as a new version. Use :w alone.")
      end
      host.command({ type = "artifact", action = "save", id = id, kind = sources[id].kind, text = text_in(buffer) })
      vim.bo[buffer].modified = false
    end,
  })
  -- For :edit!
  vim.api.nvim_create_autocmd("BufReadCmd", {
    buffer = buffer,
    callback = function()
      fill(id)
      vim.bo[buffer].filetype = FILETYPES[sources[id].kind]
    end,
  })
  return buffer
end

--- Unsaved changes stay as they are.
---@param id string
---@param kind string
---@param text string
---@return integer buffer
function M.update(id, kind, text)
  local existing = M.buffer_of(id)
  local buffer = existing or create(id)
  local is_edited = vim.bo[buffer].modified
  sources[id] = { buffer = buffer, kind = is_edited and sources[id].kind or kind, text = text }
  if not is_edited then
    local levels = vim.bo[buffer].undolevels
    -- Undo must not empty a new buffer.
    vim.bo[buffer].undolevels = existing and levels or -1
    fill(id)
    vim.bo[buffer].undolevels = levels
    if vim.bo[buffer].filetype ~= FILETYPES[kind] then
      vim.bo[buffer].filetype = FILETYPES[kind]
    end
  end
  return buffer
end

---@param id string
function M.mark_unsaved(id)
  local buffer = M.buffer_of(id)
  if buffer then
    vim.bo[buffer].modified = true
  end
end

return M
