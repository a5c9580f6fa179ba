--- Asks the running language servers about a file. One that is not open is lent to them without a buffer,
--- since loading it would run the user's autocommands and could start further servers.
local language = require("hypex.editor.language")

local M = {}

local LOCATE_PATIENCE_MS = 5000
--- A server often reports in several steps.
local QUIET_MS = 150
local MAX_LOCATIONS = 1000

--- How many requests have each file on loan, by client and address.
---@type table<string, integer>
local loans = {}
local version = 0

---@class hypex.Document
---@field clients vim.lsp.Client[]
---@field uri string
---@field filetype? string
---@field buffer? integer where it is open

---@param path string a real one
---@return hypex.Document
local function document_of(path)
  local open = vim.iter(require("hypex.editor.buffers").list("loaded")):find(function(buffer)
    return vim.uv.fs_realpath(buffer.name) == path
  end)
  if open then
    return { clients = vim.lsp.get_clients({ bufnr = open.id }), uri = vim.uri_from_bufnr(open.id), buffer = open.id }
  end
  local filetype = vim.filetype.match({ filename = path })
  local function covers(client)
    local root = client.root_dir and vim.uv.fs_realpath(client.root_dir)
    local filetypes = vim.tbl_map(function(buffer)
      return vim.bo[buffer].filetype
    end, vim.tbl_filter(vim.api.nvim_buf_is_valid, vim.tbl_keys(client.attached_buffers)))
    vim.list_extend(filetypes, client.config.filetypes or {})
    return vim.list_contains(filetypes, filetype) and (not root or vim.fs.relpath(root, path) ~= nil)
  end
  return { clients = vim.tbl_filter(covers, vim.lsp.get_clients()), uri = vim.uri_from_fname(path), filetype = filetype }
end

---@param document hypex.Document
---@param client vim.lsp.Client
---@return boolean
local function is_attached(document, client)
  return client.attached_buffers[vim.uri_to_bufnr(document.uri)] ~= nil
end

---@param document hypex.Document
---@return fun() give_back
local function lend(document)
  local clients, file = document.buffer and {} or document.clients, io.open(vim.uri_to_fname(document.uri), "rb")
  local text = file and not document.buffer and file:read("*a") or ""
  version = version + 1
  for _, client in ipairs(clients) do
    local key = client.id .. document.uri
    loans[key] = (loans[key] or 0) + 1
    if loans[key] == 1 then
      local language_id = client.get_language_id(0, document.filetype or "")
      client:notify(
        "textDocument/didOpen",
        { textDocument = { uri = document.uri, languageId = language_id, version = version, text = text } }
      )
    end
  end
  if file then
    file:close()
  end
  return function()
    for _, client in ipairs(clients) do
      local key = client.id .. document.uri
      loans[key] = loans[key] > 1 and loans[key] - 1 or nil
      -- The user may have opened it meanwhile.
      if not loans[key] and not is_attached(document, client) then
        client:notify("textDocument/didClose", { textDocument = { uri = document.uri } })
      end
    end
  end
end

--- Calls `answer` once the servers have spoken about the file and fallen quiet, or time is up.
---@param document hypex.Document
---@param wait_ms integer
---@param answer fun(diagnostics: table[])
local function settle(document, wait_ms, answer)
  local timer, deadline, pulled, watcher = assert(vim.uv.new_timer()), vim.uv.now() + wait_ms, {}, nil
  local buffer = document.buffer or vim.uri_to_bufnr(document.uri)
  local finish = vim.schedule_wrap(function()
    if not timer:is_closing() then
      timer:close()
      vim.api.nvim_del_autocmd(assert(watcher))
      answer(language.diagnostics_with(buffer, pulled))
    end
  end)
  local function heard()
    if not timer:is_closing() then
      timer:start(math.max(math.min(QUIET_MS, deadline - vim.uv.now()), 0), 0, finish)
    end
  end
  watcher = vim.api.nvim_create_autocmd("DiagnosticChanged", { buffer = buffer, callback = heard })
  timer:start(wait_ms, 0, finish)
  for _, client in ipairs(document.clients) do
    if client:supports_method("textDocument/diagnostic") and client.server_capabilities.diagnosticProvider then
      client:request("textDocument/diagnostic", { textDocument = { uri = document.uri } }, function(_, report)
        if report and report.items then
          pulled[vim.lsp.diagnostic.get_namespace(client.id, true)] = report.items
          heard()
        end
      end, document.buffer)
    end
  end
end

---@param path string
---@return boolean
function M.covers(path)
  return #document_of(path).clients > 0
end

---@param request { path: string, before?: string, wait_ms: integer }
---@param answer fun(checked: { now: table[], earlier?: table[] })
function M.check_file(request, answer)
  local document = document_of(request.path)
  if document.buffer and not request.before then
    return answer({ now = language.diagnostics() })
  end
  local give_back = lend(document)
  for _, client in ipairs(request.before and document.clients or {}) do
    -- Hypex's writes fire no BufWritePost, and some servers check only on a save.
    if vim.tbl_get(client.server_capabilities or {}, "textDocumentSync", "save") then
      client:notify("textDocument/didSave", { textDocument = { uri = document.uri } })
    end
  end
  settle(document, request.wait_ms, function(now)
    local has_errors = vim.iter(now):any(function(diagnostic)
      return diagnostic.severity == "error" and diagnostic.path == request.path
    end)
    if document.buffer or not has_errors or (request.before or "") == "" then
      give_back()
      return answer({ now = now })
    end
    -- Nobody has seen this file's errors yet, so the old text has to tell which of them are new.
    version = version + 1
    for _, client in ipairs(document.clients) do
      if not is_attached(document, client) then
        client:notify(
          "textDocument/didChange",
          { textDocument = { uri = document.uri, version = version }, contentChanges = { { text = request.before } } }
        )
      end
    end
    settle(document, request.wait_ms, function(earlier)
      give_back()
      answer({ now = now, earlier = earlier })
    end)
  end)
end

---@param request { method: string, path: string, line: integer, text_before: string }
---@param answer fun(locations: { path: string, line: integer }[])
function M.locate(request, answer)
  local document, locations = document_of(request.path), {}
  document.clients = vim.tbl_filter(function(client)
    return client:supports_method(request.method)
  end, document.clients)
  local give_back = lend(document)
  local function parameters(client)
    local position =
      { line = request.line - 1, character = vim.str_utfindex(request.text_before, client.offset_encoding) }
    return { textDocument = { uri = document.uri }, position = position, context = { includeDeclaration = true } }
  end
  local asking =
    { method = request.method, parameters = parameters, patience_ms = LOCATE_PATIENCE_MS, buffer = document.buffer }
  language.ask_all(document.clients, asking, function(results)
    for _, result in ipairs(results) do
      for _, found in ipairs(vim.islist(result) and vim.list_slice(result, 1, MAX_LOCATIONS) or { result }) do
        local line = (found.targetSelectionRange or found.range).start.line + 1
        table.insert(locations, { path = vim.uri_to_fname(found.targetUri or found.uri), line = line })
      end
    end
    give_back()
    answer(locations)
  end)
end

return M
