local text, timing = require("text"), require("timing")
local command, median, until_drawn = timing.command, timing.median, timing.until_drawn

-- A log as Hypex writes it, of exchanges of 100 lines.
local function log_of(title, lines)
  local label = '{"label":' .. vim.json.encode({ title = title, is_archived = false }) .. "}"
  local function exchange(number)
    local ending = number == lines / 100 and "End of " .. title or ""
    local records = {
      { type = "user", text = text.words(8), layers = vim.empty_dict() },
      { type = "text", text = text.markdown(100) .. ending },
      { type = "reply_end", reasoning_ms = 0 },
      { type = "turn_end", outcome = { kind = "done" } },
    }
    return table.concat(vim.tbl_map(vim.json.encode, records), "\n") .. "\n" .. label .. "\n"
  end
  local titled = vim.json.encode({ type = "titled", title = { text = title, is_users = false } })
  return '{"hypex_session":1}\n' .. titled .. "\n" .. text.joined(lines / 100, "", exchange)
end

local function store(world, logs)
  world:open(timing.SCREEN)
  world:turn("hello")
  world:quit()
  local folder = vim.fs.dirname(world:stored("sessions/*.jsonl")[1])
  for index, log in ipairs(logs) do
    world:write({ [("%s/%05d.jsonl"):format(folder, index)] = log })
  end
end

local function picker(world, count)
  local logs = {}
  for index = 1, count do
    logs[index] = log_of(index == count and "Latest" or text.words(4), 300)
  end
  logs[1] = logs[1]:gsub("End of", "Needle")
  store(world, logs)
  local cold = timing.in_new_neovim(world, command("HypexSessions"), "  Latest")
  world:open(timing.SCREEN)
  local warm = median(9, function()
    world:type("<Esc>")
    return until_drawn(world, command("HypexSessions"), "  Latest")
  end)
  local first = until_drawn(world, "needle", "  Needle")
  world:type("<C-w>")
  local later, stall = until_drawn(world, "needl", "  Needle")
  return {
    { "opens", warm },
    { "opens in a new Neovim", cold },
    { "first search of all content", first },
    { "later search", later },
    { "longest stall", stall },
  }
end

local function resume(world, lines)
  store(world, { log_of("Long", lines) })
  local cold = timing.in_new_neovim(world, command("Hypex"), "End of Long")
  world:open(timing.SCREEN)
  local longest = 0
  local warm = median(5, function()
    world:command("HypexNew")
    local shown, stall =
      until_drawn(world, command("lua require('hypex.sessions').open({ id = '00001' })"), "End of Long")
    longest = math.max(longest, stall)
    return shown
  end)
  return {
    { "last screen, after a switch", warm },
    { "last screen, in a new Neovim", cold },
    { "longest stall", longest },
  }
end

local function transcript(megabytes)
  local lines, bytes, serial = {}, 0, 0
  local function add(kind, content)
    serial = serial + 1
    local message = { id = "m" .. serial, content = content }
    lines[serial] = vim.json.encode({
      type = kind,
      uuid = "u" .. serial,
      parentUuid = serial > 1 and "u" .. serial - 1 or nil,
      message = message,
    })
    bytes = bytes + #lines[serial]
  end
  while bytes < megabytes * 1e6 do
    local id = "t" .. serial
    add("user", text.words(12))
    add("assistant", {
      { type = "text", text = text.markdown(20) },
      { type = "tool_use", id = id, name = "Read", input = { file_path = text.word() } },
    })
    add("user", { { type = "tool_result", tool_use_id = id, content = text.code(100) } })
    add("assistant", { { type = "text", text = text.markdown(20) } })
  end
  return table.concat(lines, "\n")
end

local function transfer(world, megabytes)
  world:open(vim.tbl_extend("error", timing.SCREEN, { files = { ["in.jsonl"] = transcript(megabytes) } }))
  local imported, stall = until_drawn(world, command("HypexImport in.jsonl"), "Imported ")
  local memory, started = timing.host_mb(world), vim.uv.hrtime()
  world:command("HypexExport out.md")
  world:wait("the export", function()
    return vim.uv.fs_stat(world:path("out.md"))
  end)
  local exported = timing.since(started)
  world:command("HypexNew")
  return {
    { "import from Claude Code", imported },
    { "longest stall", stall },
    { "host's memory, MB", memory },
    { "export", exported },
    { "import of that export", (until_drawn(world, command("HypexImport out.md"), "Imported ")) },
  }
end

return {
  { name = "Session picker", unit = "sessions", sizes = { 20, 2000 }, measure = picker },
  { name = "Resume", unit = "lines", sizes = { 500, 50000 }, measure = resume },
  { name = "Import and export", unit = "MB", sizes = { 10, 100 }, measure = transfer },
}
