--- The sessions in telescope.nvim. The host searches and ranks, as for Hypex's own picker.
local action_state = require("telescope.actions.state")
local actions = require("telescope.actions")
local fuzzy = require("hypex.ui.fuzzy")
local keys = require("hypex.keys")
local own_picker = require("hypex.sessions.picker")
local own_window = require("hypex.ui.window")
local Paint = require("hypex.ui.paint")
local sessions = require("hypex.sessions")

local M = {}

local namespace = vim.api.nvim_create_namespace("hypex.telescope")

---@param paint hypex.Paint
---@return { [1]: integer[], [2]: string }[]
local function highlights_of(paint)
  local highlights = {}
  for first, last, group in Paint.spans(paint) do
    table.insert(highlights, group ~= "" and { { first, last }, group } or nil)
  end
  return highlights
end

---@param is_archived boolean
---@return table
local function finder_of(is_archived)
  local latest = 0
  local function find(_, query, add, complete)
    latest = latest + 1
    local own = latest
    sessions.search(
      { query = query, is_archived = is_archived, limit = fuzzy.MAX_LISTED, is_quick = false },
      function(found)
        if own == latest then
          -- Telescope's callbacks yield.
          require("plenary.async").void(function()
            for index, session in ipairs(found) do
              local function display()
                return session.text, highlights_of(session.paint or "")
              end
              if add({ value = session, ordinal = session.text, display = display, index = index, query = query }) then
                break
              end
            end
            complete()
          end)()
        end
      end
    )
  end
  local function close()
    latest = latest + 1
  end
  return setmetatable({ close = close }, { __call = find })
end

---@param previewer table
---@param entry { value: hypex.SessionItem, query: string }
local function show_preview(previewer, entry)
  local buffer, window = previewer.state.bufnr, previewer.state.winid
  sessions.preview(entry.value, entry.query, function(preview)
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_set_lines(buffer, 0, -1, true, preview.rows.lines)
      for row, paint in ipairs(preview.rows.paints) do
        for first, last, group in Paint.spans(paint) do
          local mark = { end_col = last, [group == "" and "conceal" or "hl_group"] = group }
          vim.api.nvim_buf_set_extmark(buffer, namespace, row - 1, first, mark)
        end
      end
    end
    if vim.api.nvim_win_is_valid(window) and vim.api.nvim_win_get_buf(window) == buffer then
      local wrapping = { wrap = true, linebreak = true, concealcursor = "nc" }
      own_window.set(window, vim.tbl_extend("error", wrapping, own_window.PROSE))
      own_window.reveal(window, preview.focus)
    end
  end)
end

---@param options? table Telescope's own, and `archived`
function M.open(options)
  options = options or {}
  require("hypex.ui.highlights")
  local is_archived = options.archived == true
  local function attach_mappings(prompt, map)
    local query
    ---@param action hypex.PickerAction
    local function closing(action)
      return function()
        local entry = action_state.get_selected_entry()
        if entry or action.needs_no_item then
          query = action_state.get_current_line()
          actions.close(prompt)
          vim.schedule(function()
            action.run(entry and entry.value)
          end)
        end
      end
    end
    local function reopen(shows_archived)
      M.open(vim.tbl_extend("force", options, { archived = shows_archived, default_text = query }))
    end
    actions.select_default:replace(closing({ label = "open", run = sessions.open }))
    for name, action in pairs(own_picker.actions(is_archived, reopen)) do
      for _, key in ipairs(keys.of("sessions", name)) do
        map({ "i", "n" }, key, closing(action), { desc = action.label, nowait = true })
      end
    end
    return true
  end
  local spec = {
    prompt_title = own_picker.title(is_archived),
    finder = finder_of(is_archived),
    sorter = require("telescope.sorters").empty(),
    previewer = require("telescope.previewers").new_buffer_previewer({ title = "Chat", define_preview = show_preview }),
    attach_mappings = attach_mappings,
  }
  require("telescope.pickers").new(options, spec):find()
end

return M
