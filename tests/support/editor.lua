-- A real Neovim with a screen attached, driven over msgpack-RPC.
local Editor = {}
Editor.__index = Editor

Editor.timeout_ms = tonumber(vim.env.HYPEX_TEST_TIMEOUT_MS) or 30000

function Editor.start(arguments, folder, environment, columns, rows)
  local self = setmetatable({ answers = {}, next_id = 0, grid = {}, shown = {}, colours = {} }, Editor)
  self.input, self.output = vim.uv.new_pipe(), vim.uv.new_pipe()
  local variables = vim.iter(environment):map(function(name, value)
    return name .. "=" .. value
  end)
  local options = { args = vim.list_extend({ "--embed", "-n", "-i", "NONE" }, arguments), cwd = folder }
  options.env, options.stdio = variables:totable(), { self.input, self.output }
  self.process, self.pid = vim.uv.spawn(vim.v.progpath, options, function()
    self.exited = true
  end)
  -- Windows and buffers arrive as extension types that hold their number.
  local function handle(_, bytes)
    return vim.mpack.decode(bytes)
  end
  local unpack_next = vim.mpack.Unpacker({ ext = { [0] = handle, handle, handle } })
  self.output:read_start(function(_, bytes)
    local position, message = 1, nil
    while bytes and position <= #bytes do
      message, position = unpack_next(bytes, position)
      if message then
        self:receive(message)
      end
    end
  end)
  self:call("nvim_ui_attach", columns, rows, { ext_linegrid = true })
  self:wait("startup", function()
    return self:lua("return vim.v.vim_did_enter") == 1
  end)
  return self
end

function Editor:receive(message)
  if message[1] == 1 then
    self.answers[message[2]] = message
  elseif message[2] == "redraw" then
    for _, event in ipairs(message[3]) do
      for index = 2, #event do
        self:draw(event[1], unpack(event[index]))
      end
    end
  end
end

function Editor:draw(name, ...)
  if name == "grid_resize" or name == "grid_clear" then
    local _, columns, rows = ...
    self.columns, self.grid = columns or self.columns, vim.list_slice(self.grid, 1, rows)
    for row = 1, rows or #self.grid do
      self.grid[row] = name == "grid_resize" and self.grid[row] or {}
    end
  elseif name == "grid_line" then
    local _, row, column, cells = ...
    local colour
    for _, cell in ipairs(cells) do
      colour = cell[2] or colour
      for _ = 1, cell[3] or 1 do
        column = column + 1
        self.grid[row + 1][column] = { cell[1], colour }
      end
    end
  elseif name == "grid_scroll" then
    local _, top, bottom, left, right, rows = ...
    for row = rows > 0 and top + 1 or bottom, rows > 0 and bottom - rows or top + 1 - rows, rows > 0 and 1 or -1 do
      for column = left + 1, right do
        self.grid[row][column] = self.grid[row + rows][column]
      end
    end
  elseif name == "hl_attr_define" then
    local id, attributes = ...
    self.colours[id] = attributes
  elseif name == "flush" then
    self.shown = vim.tbl_map(function(cells)
      local texts = {}
      for column = 1, self.columns do
        texts[column] = cells[column] and cells[column][1] or " "
      end
      return table.concat(texts)
    end, self.grid)
  end
end

-- `ready` may call the editor, and so must not run inside vim.wait.
function Editor.wait(_, what, ready)
  local deadline = vim.uv.hrtime() + Editor.timeout_ms * 1e6
  local value = ready()
  while not value do
    assert(vim.uv.hrtime() < deadline, "gave up waiting for " .. what)
    vim.wait(3)
    value = ready()
  end
  return value
end

function Editor:call(method, ...)
  self.next_id = self.next_id + 1
  local id = self.next_id
  self.input:write(vim.mpack.encode({ 0, id, method, { ... } }))
  vim.wait(Editor.timeout_ms, function()
    return self.answers[id] ~= nil
  end, 1)
  local answer = assert(self.answers[id], "no answer to " .. method)
  assert(answer[3] == vim.NIL, answer[3] ~= vim.NIL and answer[3][2])
  if answer[4] ~= vim.NIL then
    return answer[4]
  end
  return nil
end

function Editor:lua(code, ...)
  return self:call("nvim_exec_lua", code, { ... })
end

function Editor:eval(expression)
  return self:call("nvim_eval", expression)
end

function Editor:type(keys)
  self:call("nvim_input", keys)
end

function Editor:screen()
  return table.concat(self.shown, "\n")
end

-- Waits for `text`, and gives its row and column, counted from 0.
function Editor:see(text)
  return unpack(self:wait(("%q on screen"):format(text), function()
    for row, line in ipairs(self.shown) do
      local start = line:find(text, 1, true)
      if start then
        return { row - 1, vim.fn.strdisplaywidth(line:sub(1, start - 1)) }
      end
    end
  end))
end

function Editor:see_no(text)
  self:wait(("%q to go"):format(text), function()
    return not self:screen():find(text, 1, true)
  end)
end

function Editor:attributes_of(text)
  local row, column = self:see(text)
  return self.colours[self.grid[row + 1][column + 1][2]] or {}
end

function Editor:click(text)
  local row, column = self:see(text)
  self:call("nvim_input_mouse", "left", "press", "", 0, row, column)
  self:call("nvim_input_mouse", "left", "release", "", 0, row, column)
end

function Editor:kill()
  if not self.exited then
    self.process:kill("sigkill")
  end
  self:wait("exit", function()
    return self.exited
  end)
end

return Editor
