local calls = require("support.calls")
local text, timing = require("text"), require("timing")
local command, median, until_drawn = timing.command, timing.median, timing.until_drawn

local function mentions(world, count)
  timing.open(world, { files = text.project(count) })
  local function suggest(typed, number)
    local shown = until_drawn(world, typed:format(number), text.source_path(number))
    world:type("<C-u>")
    world:see_no(text.source_path(number))
    return shown
  end
  local first = suggest("@file%d", count)
  local file = median(3, function(round)
    return suggest("@file%d", count - round)
  end)
  local symbol = median(3, function(round)
    return suggest("@entry_%d", count - round)
  end)
  local function attach(mention, expected)
    local shown = timing.turn(world, "explain " .. mention .. " now")
    assert(world:messages()[#world:messages()].content:find(expected, 1, true))
    return shown
  end
  return {
    { "first popup", first },
    { "popup of a file", file },
    { "popup of a symbol", symbol },
    { "turn with a file", attach("@file7.py", "def entry_7()") },
    { "turn with a symbol", attach("@entry_8", "def entry_8()") },
    { "turn with @workspace", attach("@workspace", "src/part1/") },
  }
end

local function search(world, count)
  timing.open(world, { files = text.project(count) })
  local function find(pattern, expected)
    return median(3, function()
      local result, shown = timing.call(world, { "search_codebase", { pattern = pattern } })
      assert(result:find(expected, 1, true), result)
      return shown
    end)
  end
  return {
    { "turn with one match", find(("entry_%d\\b"):format(count), text.source_path(count)) },
    { "turn with matches in every file", find("return", "cut at") },
  }
end

local function undo(world, path, original)
  assert(world:read(path) ~= original)
  local started = timing.start(world)
  world:restore("<C-M-z>")
  local milliseconds = timing.since(started)
  assert(world:read(path) == original)
  return milliseconds
end

local function checkpoint(world, count)
  local files, path = text.project(count), text.source_path(math.random(count))
  timing.open(world, { files = files })
  local function change(call)
    local before = world:read(path)
    local _, shown = timing.call(world, call)
    assert(world:read(path) ~= before)
    return shown
  end
  local append = calls.run("echo pass >>" .. path)
  local first = change(append)
  local later = median(3, function()
    return change(append)
  end)
  local original = world:read(path)
  return {
    { "first turn with a command", first },
    { "later turn with a command", later },
    { "turn with an edit", change(calls.edit(path, "entry_", "exit_")) },
    { "undo of that edit", undo(world, path, original) },
  }
end

local function undo_many(world, count)
  local files, path = text.project(count), text.source_path(count)
  timing.open(world, { files = files })
  local _, changed = timing.call(world, calls.run("for file in src/*/*; do echo pass >>$file; done"))
  local undone = undo(world, path, files[path])
  for name, original in pairs(files) do
    assert(world:read(name) == original, name)
  end
  return { { "turn that changes them", changed }, { "undo", undone } }
end

-- Ten hunks to a file.
local function review(world, hunks)
  timing.open(world, { files = text.project(hunks / 10), edit = text.source_path(1) })
  timing.call(world, calls.run("perl -pi -e 's/return/yield/' src/*/*"))
  world:type("<Esc>")
  local function until_hunks_left(keys, left)
    local started = timing.start(world)
    world:type(keys)
    world:see(left .. " hunks left")
    return timing.since(started)
  end
  local opened = until_hunks_left(command("HypexReview"), hunks)
  local kept = median(3, function(round)
    return until_hunks_left("ghk", hunks - round)
  end)
  local reverted = median(3, function(round)
    return until_hunks_left("ghr", hunks - 3 - round)
  end)
  assert(tonumber(world:shell("cat src/*/* | grep -c return")) == 3)
  return { { "opens", opened }, { "keep a hunk", kept }, { "revert a hunk", reverted } }
end

return {
  { name = "Mentions", unit = "files", sizes = { 500, 5000 }, measure = mentions },
  { name = "search_codebase", unit = "files", sizes = { 500, 5000 }, measure = search },
  { name = "Checkpoint", unit = "files", sizes = { 500, 5000 }, measure = checkpoint },
  { name = "Undo", unit = "changed files", sizes = { 50, 500 }, measure = undo_many },
  { name = "Review", unit = "hunks", sizes = { 100, 1000 }, measure = review },
}
