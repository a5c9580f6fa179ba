--- What all of Hypex's windows have in common.
local M = {}

local OPTIONS = {
  breakindent = true,
  colorcolumn = "",
  concealcursor = "nc",
  conceallevel = 0,
  cursorbind = false,
  cursorcolumn = false,
  cursorline = false,
  diff = false,
  fillchars = "eob: ,lastline: ",
  foldcolumn = "0",
  foldenable = false,
  foldexpr = "0",
  foldmethod = "manual",
  linebreak = true,
  list = false,
  number = false,
  relativenumber = false,
  scrollbind = false,
  scrolloff = 0,
  showbreak = "NONE",
  signcolumn = "no",
  spell = false,
  statuscolumn = "",
  statusline = "",
  wrap = true,
}

--- For chat text. A long paragraph can be shown in part, and a list item's rows line up.
M.PROSE = {
  breakindentopt = "list:-1",
  conceallevel = 2,
  -- Only so that the top row of a cut paragraph loses one character, not three to "<<<".
  list = true,
  listchars = "precedes:…,tab:  ",
  smoothscroll = true,
}

--- Sets options as :setlocal does, so that no file shown in or split from the window inherits them.
---@param window integer
---@param options table<string, any>
function M.set(window, options)
  for name, value in pairs(options) do
    local scope = { win = window, scope = "local" }
    if vim.api.nvim_get_option_value(name, scope) ~= value then
      vim.api.nvim_set_option_value(name, value, scope)
    end
  end
end

---@param window integer
---@param value string
---@return string
local function swap_global_foldmethod(window, value)
  return vim.api.nvim_win_call(window, function()
    local before = vim.go.foldmethod
    vim.cmd("noautocmd setglobal foldmethod=" .. value)
    return before
  end)
end

--- Neovim would reuse an empty buffer without a name for the next :edit.
---@param buffer integer
---@param name string
function M.name_buffer(buffer, name)
  local holder = vim.fn.bufnr("^hypex://" .. name .. "$")
  if holder > 0 then
    vim.api.nvim_buf_delete(holder, { force = true })
  end
  vim.api.nvim_buf_set_name(buffer, "hypex://" .. name)
end

---@param buffer integer
---@param placement vim.api.keyset.win_config
---@param options table<string, any>
---@return integer
function M.open(buffer, placement, options)
  -- A new window starts with its parent's global options, and would run the user's 'foldexpr' over the buffer.
  local parent = placement.win and placement.win > 0 and placement.win or vim.api.nvim_get_current_win()
  local foldmethod = swap_global_foldmethod(parent, "manual")
  local opened, window =
    pcall(vim.api.nvim_open_win, buffer, false, vim.tbl_extend("force", placement, { noautocmd = true }))
  swap_global_foldmethod(parent, foldmethod)
  assert(opened, window)
  M.set(window, vim.tbl_extend("force", OPTIONS, options))
  swap_global_foldmethod(window, foldmethod)
  return window
end

--- Moves the float, or opens it if it is not in this tab.
---@param float integer?
---@param buffer integer
---@param placement vim.api.keyset.win_config
---@param options table<string, any>
---@return integer
function M.place(float, buffer, placement, options)
  if not float or not M.is_in_this_tab(float) then
    M.close(float)
    return M.open(buffer, placement, options)
  end
  vim.api.nvim_win_set_config(float, placement)
  M.set(float, options)
  return float
end

---@param window integer?
---@return boolean
function M.is_open(window)
  return window ~= nil and vim.api.nvim_win_is_valid(window)
end

---@param window integer?
---@return boolean
function M.is_in_this_tab(window)
  return M.is_open(window)
    and vim.api.nvim_win_get_tabpage(window --[[@as integer]]) == vim.api.nvim_get_current_tabpage()
end

---@param window integer?
function M.close(window)
  if M.is_open(window) then
    vim.api.nvim_win_close(window --[[@as integer]], true)
  end
end

--- For a buffer with a list of its own, whose keys a completion plugin would take.
---@param buffer integer
function M.keep_completion_out(buffer)
  -- blink.cmp and mini.completion read these.
  vim.b[buffer].completion, vim.b[buffer].minicompletion_disable = false, true
  if vim.fn.exists("+autocomplete") == 1 then
    vim.bo[buffer].autocomplete = false
  end
  vim.api.nvim_create_autocmd("InsertEnter", {
    buffer = buffer,
    -- nvim-cmp is often loaded by this very event.
    callback = vim.schedule_wrap(function()
      if package.loaded.cmp and vim.api.nvim_get_current_buf() == buffer then
        package.loaded.cmp.setup.buffer({ enabled = false })
      end
    end),
  })
end

--- The command-line window cannot be left for another. Tells whether `open` has to wait until it closes.
---@param open function
---@param argument any
---@return boolean
function M.postpone(open, argument)
  if vim.fn.getcmdwintype() == "" then
    return false
  end
  vim.api.nvim_create_autocmd("CmdwinLeave", {
    once = true,
    callback = vim.schedule_wrap(function()
      open(argument)
    end),
  })
  return true
end

--- The rows in which a float can lie.
---@return integer top
---@return integer height
function M.editor_area()
  local has_tabline = vim.o.showtabline == 2 or (vim.o.showtabline == 1 and #vim.api.nvim_list_tabpages() > 1)
  local top = has_tabline and 1 or 0
  return top, vim.o.lines - vim.o.cmdheight - (vim.o.laststatus > 0 and 1 or 0) - top
end

--- Notes where the user is. The result puts them back there, in Insert mode only if they were.
---@return fun()
function M.remember_focus()
  local window, was_inserting = vim.api.nvim_get_current_win(), vim.fn.mode() == "i"
  local was_at_end = vim.fn.col(".") == vim.fn.col("$")
  return function()
    if M.is_open(window) then
      vim.api.nvim_set_current_win(window)
      if was_inserting then
        vim.cmd.startinsert({ bang = was_at_end })
      else
        vim.cmd.stopinsert()
      end
    end
  end
end

--- The windows of this tab that do not float.
---@return integer[]
function M.splits()
  return vim.tbl_filter(function(each)
    return vim.api.nvim_win_get_config(each).relative == ""
  end, vim.api.nvim_tabpage_list_wins(0))
end

--- Notes the sizes of the splits. The result sets them again, if the same windows share the same room.
--- winrestcmd() would include floats, and give the size of one that has closed to another window.
---@return fun()
function M.remember_sizes()
  local function arrangement()
    return { vim.fn.winlayout(), vim.o.columns, M.editor_area() }
  end
  local before, commands = arrangement(), {}
  for number, each in ipairs(M.splits()) do
    local height, width = vim.api.nvim_win_get_height(each), vim.api.nvim_win_get_width(each)
    commands[number] = ("%dresize %d|vertical %dresize %d|"):format(number, height, number, width)
  end
  return function()
    if vim.deep_equal(arrangement(), before) then
      -- Twice, since setting one size can disturb an earlier one.
      vim.cmd(table.concat(commands):rep(2))
    end
  end
end

--- Fills the current window upwards from its last line. `zb` goes by whole lines, and leaves rows empty or out.
local function show_end()
  local top, spare = vim.fn.line("$") + 1, vim.fn.winheight(0)
  while top > 1 and spare > 0 do
    top = top - 1
    spare = spare - vim.api.nvim_win_text_height(0, { start_row = top - 1, end_row = top - 1 }).all
  end
  vim.cmd("normal! G$")
  vim.fn.winrestview({ topline = top, skipcol = math.max(-spare, 0) * vim.fn.winwidth(0) })
end

--- Scrolls to a line, or to the top, and leaves no empty rows under the last one.
---@param window integer
---@param line? integer
function M.reveal(window, line)
  vim.api.nvim_win_call(window, function()
    if line == vim.fn.line("$") then
      return show_end()
    end
    vim.fn.cursor(line or 1, 1)
    vim.cmd("normal! zz")
  end)
end

---@param window integer
function M.enter_in_normal_mode(window)
  vim.api.nvim_set_current_win(window)
  vim.cmd.stopinsert()
end

return M
