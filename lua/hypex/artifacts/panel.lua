--- The panel beside the code: an artifact's source, and below it the preview's address and the versions.
local Canvas = require("hypex.ui.canvas")
local Rows = require("hypex.ui.rows")
local browser = require("hypex.ui.browser")
local host = require("hypex.host")
local keys = require("hypex.keys")
local source = require("hypex.artifacts.source")
local statusline = require("hypex.ui.statusline")
local window = require("hypex.ui.window")

local M = {}

local MIN_WIDTH_SIDE_BY_SIDE = 90
local MAX_LIST_HEIGHT = 6
local LABELS = {
  { "browse", "preview" },
  { "roll_back", "roll back" },
  { "help", "keys" },
  { "compare", "diff" },
  { "share", "share" },
  { "close", "close" },
}

---@class hypex.Artifact
---@field id string
---@field title string
---@field versions { number: integer, kind: string, bytes: integer, saved_at: integer }[]

---@class hypex.ArtifactNews
---@field artifact hypex.Artifact
---@field source string
---@field url? string
---@field occasion "made"|"changed"|"opened"|"refreshed"

---@class hypex.Panel
---@field news hypex.ArtifactNews
---@field list hypex.Canvas
---@field windows { source: integer, list: integer }

---@type hypex.Panel?
local panel
--- The addresses that a browser has been sent to. Their pages reload by themselves.
---@type table<string, boolean>
local browsed = {}

local group = vim.api.nvim_create_augroup("hypex.artifacts", {})

function M.close()
  local closing = panel
  panel = nil
  vim.api.nvim_clear_autocmds({ group = group })
  if closing then
    -- The last window of all cannot close.
    pcall(window.close, closing.windows.list)
    if
      window.is_open(closing.windows.source)
      and vim.fn.winbufnr(closing.windows.source) == source.buffer_of(closing.news.artifact.id)
    then
      pcall(window.close, closing.windows.source)
    end
  end
end

---@param action string
---@return fun()
local function on_version(action)
  return function()
    local artifact = assert(panel).news.artifact
    -- The first row is the address, and the latest version follows it.
    local row = vim.fn.line(".", assert(panel).windows.list)
    local version = artifact.versions[math.min(#artifact.versions + 2 - row, #artifact.versions)]
    host.command({ type = "artifact", action = action, id = artifact.id, version = version.number })
  end
end

local ACTIONS =
  { compare = on_version("compare"), roll_back = on_version("roll_back"), share = on_version("share"), close = M.close }

--- Asks anew, since a restarted host has another address.
function ACTIONS.browse()
  host.command({ type = "artifact", action = "open", id = assert(panel).news.artifact.id })
end

function ACTIONS.yank()
  browser.yank(assert(panel).news.url or "")
  require("hypex.ui.notify").info("Yanked the preview's address.")
end

function ACTIONS.help()
  keys.show_help({ "artifact" })
end

local function draw_buttons()
  local list = assert(panel).windows.list
  if window.is_open(list) then
    local buttons = statusline.pills(keys.buttons("artifact", LABELS, ACTIONS), vim.api.nvim_win_get_width(list))
    window.set(list, { winbar = buttons })
  end
end

---@param news hypex.ArtifactNews
---@param buffer integer
---@return hypex.Panel
local function open(news, buffer)
  M.close()
  local windows = require("hypex.editor.windows")
  local code = windows.last_code_window() or windows.new_code_window()
  local split = vim.api.nvim_win_get_width(code) >= MIN_WIDTH_SIDE_BY_SIDE and "right" or "below"
  local top = vim.api.nvim_open_win(buffer, false, { win = code, split = split })
  local list = Canvas.new("hypex-versions")
  window.name_buffer(list.buffer, "versions")
  vim.bo[list.buffer].bufhidden = "wipe"
  keys.map(list.buffer, { "artifact" }, ACTIONS)
  local options = { wrap = false, cursorline = true, winfixheight = true, winfixbuf = true }
  local bottom = window.open(list.buffer, { win = top, split = "below", height = 3 }, options)
  vim.api.nvim_create_autocmd("WinClosed", {
    group = group,
    pattern = { tostring(top), tostring(bottom) },
    callback = vim.schedule_wrap(function()
      if panel and panel.list == list then
        M.close()
      end
    end),
  })
  vim.api.nvim_create_autocmd("WinResized", { group = group, callback = draw_buttons })
  vim.api.nvim_create_autocmd("User", {
    group = group,
    pattern = "HypexRestored",
    callback = function()
      host.command({ type = "artifact", action = "refresh", id = assert(panel).news.artifact.id })
    end,
  })
  return { news = news, list = list, windows = { source = top, list = bottom } }
end

---@param shown hypex.Panel
---@param buffer integer
local function draw(shown, buffer)
  local artifact, rows = shown.news.artifact, Rows.new():add(shown.news.url or "No preview", "@markup.link.url")
  local latest = artifact.versions[#artifact.versions]
  for version in vim.iter(artifact.versions):rev() do
    local saved = os.date("%b %d %H:%M", math.floor(version.saved_at / 1000))
    local size = version.bytes < 1000 and version.bytes .. " B" or ("%.1f KB"):format(version.bytes / 1000)
    local text = ("v%-3d %s  %s"):format(version.number, saved, size)
    rows:add(text .. (version == latest and "  current" or ""), version ~= latest and "HypexMuted" or nil)
  end
  shown.list:replace_all(rows)
  draw_buttons()
  vim.api.nvim_win_set_height(
    shown.windows.list,
    math.min(#rows.lines, MAX_LIST_HEIGHT, math.ceil(vim.o.lines / 10)) + 1
  )
  local note = vim.bo[buffer].modified and " is newer than your edits" or " · :w adds a version"
  local bar = statusline.text(" " .. artifact.title, "HypexTool")
    .. statusline.text(("  v%d%s"):format(latest.number, note), "HypexMuted")
  -- Only for this buffer in this window.
  vim.wo[shown.windows.source][0].winbar = bar .. "%<"
end

---@param news hypex.ArtifactNews
function M.show(news)
  local id, is_asked_for = news.artifact.id, news.occasion == "opened"
  local comes_forward = is_asked_for or news.occasion == "made"
  if not (comes_forward or source.buffer_of(id)) or window.postpone(M.show, news) then
    return
  end
  local buffer = source.update(id, news.artifact.versions[#news.artifact.versions].kind, news.source)
  local is_shown = panel and window.is_open(panel.windows.list) and vim.fn.winbufnr(panel.windows.source) == buffer
  local is_in_use = panel and vim.list_contains(vim.tbl_values(panel.windows), vim.api.nvim_get_current_win())
  -- The agent never takes away the window in which the user is working.
  if
    comes_forward
    and not (is_shown and panel and window.is_in_this_tab(panel.windows.list))
    and (is_asked_for or not is_in_use)
  then
    panel, is_shown = open(news, buffer), true
  end
  if panel and is_shown then
    panel.news = news
    draw(panel, buffer)
  end
  local wants_browser = vim.tbl_get(require("hypex.config").given(), "artifacts", "open_browser") ~= false
  if news.url and is_asked_for and (wants_browser or is_in_use) then
    browsed[news.url] = true
    browser.open(news.url)
  elseif news.url and comes_forward and wants_browser and not browsed[news.url] then
    browsed[news.url] = true
    browser.try(news.url)
  end
end

---@param id string
function M.forget(id)
  if panel and panel.news.artifact.id == id and not vim.bo[source.buffer_of(id) or 0].modified then
    M.close()
  end
end

return M
