--- What Neovim's diagnostics and language servers know.
local M = {}

local MAX_DIAGNOSTICS = 2000
local MAX_SYMBOLS = 200
local SERVER_PATIENCE_MS = 1500

---@param found vim.Diagnostic[]
---@return table[]
local function described(found)
  table.sort(found, function(one, other)
    for _, key in ipairs({ "severity", "bufnr", "lnum", "col" }) do
      if one[key] ~= other[key] then
        return one[key] < other[key]
      end
    end
    return false
  end)
  local function describe(diagnostic)
    local path = vim.api.nvim_buf_is_valid(diagnostic.bufnr) and vim.api.nvim_buf_get_name(diagnostic.bufnr) or ""
    return path:sub(1, 1) == "/"
        and {
          path = path,
          line = diagnostic.lnum + 1,
          column = diagnostic.col + 1,
          severity = vim.diagnostic.severity[diagnostic.severity]:lower(),
          message = diagnostic.message .. (diagnostic.source and " (" .. diagnostic.source .. ")" or ""),
        }
      or nil
  end
  return vim.iter(found):take(MAX_DIAGNOSTICS):map(describe):totable()
end

---@return table[]
function M.diagnostics()
  return described(vim.diagnostic.get())
end

--- With what servers answered for one buffer in place of what Neovim has from them.
---@param buffer integer
---@param pulled table<integer, lsp.Diagnostic[]> by namespace
---@return table[]
function M.diagnostics_with(buffer, pulled)
  local found, known = {}, {}
  local function add(diagnostic)
    local key = table.concat({ diagnostic.bufnr, diagnostic.lnum, diagnostic.message }, " ")
    table.insert(found, not (diagnostic.bufnr == buffer and known[key]) and diagnostic or nil)
    return key
  end
  for _, items in pairs(pulled) do
    for _, item in ipairs(items) do
      local start = item.range.start
      known[add({
        bufnr = buffer,
        lnum = start.line,
        col = start.character,
        severity = item.severity or 1,
        message = item.message,
        source = item.source,
      })] =
        true
    end
  end
  for _, diagnostic in ipairs(vim.diagnostic.get()) do
    if not (diagnostic.bufnr == buffer and pulled[diagnostic.namespace]) then
      add(diagnostic)
    end
  end
  return described(found)
end

--- Calls `answer` once: when every server has answered, or time is up.
---@param clients vim.lsp.Client[]
---@param asking { method: string, parameters: (fun(client: vim.lsp.Client): table), patience_ms: integer, buffer?: integer }
---@param answer fun(results: table[])
function M.ask_all(clients, asking, answer)
  local results, awaited = {}, #clients
  local function finish()
    if awaited >= 0 then
      awaited = -1
      answer(results)
    end
  end
  for _, client in ipairs(clients) do
    client:request(asking.method, asking.parameters(client), function(_, result)
      results[#results + 1], awaited = result, awaited - 1
      if awaited == 0 then
        finish()
      end
    end, asking.buffer)
  end
  vim.defer_fn(finish, #clients > 0 and asking.patience_ms or 0)
end

---@param filter vim.lsp.get_clients.Filter
---@return vim.lsp.Client[]
function M.clients(filter)
  -- Without the module there is no client, and loading it takes milliseconds.
  return package.loaded["vim.lsp"] and vim.lsp.get_clients(filter) or {}
end

---@param query string
---@param answer fun(symbols: table[])
function M.symbols(query, answer)
  local clients = M.clients({ method = "workspace/symbol" })
  local function parameters()
    return { query = query }
  end
  M.ask_all(
    clients,
    { method = "workspace/symbol", parameters = parameters, patience_ms = SERVER_PATIENCE_MS },
    function(results)
      local symbols = {}
      for symbol in vim.iter(results):flatten():take(MAX_SYMBOLS) do
        local range, path = symbol.location.range, vim.uri_to_fname(symbol.location.uri)
        if range and path:sub(1, 1) == "/" then
          table.insert(
            symbols,
            { name = symbol.name, path = path, first_line = range.start.line + 1, last_line = range["end"].line + 1 }
          )
        end
      end
      answer(symbols)
    end
  )
end

local namespace = vim.api.nvim_create_namespace("hypex.guidance")

--- Shows on each rule, skill or profile file why it does not load.
---@param faults { path: string, line: integer, message: string }[]
function M.show_faults(faults)
  vim.diagnostic.reset(namespace)
  for _, fault in ipairs(faults) do
    local diagnostic = { lnum = fault.line - 1, col = 0, message = fault.message, source = "Hypex" }
    vim.diagnostic.set(namespace, vim.fn.bufadd(fault.path), { diagnostic })
  end
end

return M
