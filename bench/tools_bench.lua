local artifacts, calls = require("support.artifacts"), require("support.calls")
local scenes, text, timing = require("scenes"), require("text"), require("timing")

local function steps(world, count)
  local check = scenes.read_in_steps(world, count)
  timing.open(world)
  local shown, stall = timing.turn(world)
  check()
  return { { "the turn", shown }, { "each step", shown / count }, { "longest stall", stall } }
end

local function edit(world, lines)
  local old, new = "-- Before\n" .. text.code(lines), "-- After\n" .. text.code(lines)
  timing.open(world, { files = { ["big.lua"] = old }, edit = "big.lua", options = { run_mode = "approve" } })
  local longest = 0
  local function approve(call, on_card, expected)
    local ending = "Applied" .. world.turns_seen
    world:reply({ calls = { call } }, { text = ending })
    local carded, card_stall = timing.until_drawn(world, "go<CR>", on_card)
    assert(world:card() and world:read("big.lua") ~= expected)
    vim.wait(world.READING_MS)
    local applied, stall = timing.until_drawn(world, timing.command("lua require('hypex').answer('allow')"), ending)
    assert(world:finish() == "done" and world:read("big.lua") == expected)
    assert(table.concat(world:lines("big.lua"), "\n") .. "\n" == expected)
    longest = math.max(longest, card_stall, stall)
    return carded, applied
  end
  local last = old:match("[^\n]+\n$")
  local one_card, one =
    approve(calls.edit("big.lua", last, "-- Last\n"), "-- Last", old:sub(1, -#last - 1) .. "-- Last\n")
  local all_card, all = approve(calls.write("big.lua", new), "@@ -1,", new)
  return {
    { "one line: its card", one_card },
    { "one line: applied", one },
    { "every line: its card", all_card },
    { "every line: applied", all },
    { "longest stall", longest },
  }
end

local function noisy_command(world, megabytes)
  timing.open(world, { files = { ["../noise"] = text.code(1000) } })
  local flood = ('yes "$(cat ../noise)" | head -c %d; echo Flooded'):format(megabytes * 1e6)
  local result, shown, stall = timing.call(world, calls.run(flood))
  assert(result:find("bytes omitted.*Flooded\n.*%[exit code 0%]"), result)
  return { { "the turn", shown }, { "longest stall", stall }, { "host's memory, MB", timing.host_mb(world) } }
end

-- Asks as a browser does: for the page, then for its events, which name the artifact's frame.
local function frame_at(world, url, version)
  assert(artifacts.curl(world, url) == 200)
  local events = ""
  local listener = world:spawn(
    { "curl", "--silent", "--no-buffer", "--noproxy", "*", url .. "events" },
    function(output)
      events = events .. output
    end
  )
  local run = world:wait("the page's first event", function()
    return events:match('"run":"(.-)"')
  end)
  listener:kill("sigterm")
  return select(2, artifacts.curl(world, ("%s%s/%d/frame"):format(url:match("^http://[^/]+"), run, version)))
end

local function artifact(world, kilobytes)
  timing.open(world)
  local function until_served(version)
    local heading = ("<h1>Version %d</h1>"):format(version)
    local html = text.joined(kilobytes * 10, "\n", function()
      return "<p>" .. text.words(15) .. "</p>"
    end) .. heading
    world:calls(version == 1 and artifacts.create("html", "Page", html) or artifacts.update("page", html))
    local started = timing.start(world)
    world:say("go")
    local event = world:wait("the artifact", function()
      return world:events("HypexArtifact")[version]
    end)
    local frame = frame_at(world, event.data.url, version)
    local served = timing.since(started)
    assert(frame:find(heading, 1, true) and world:finish() == "done")
    return served
  end
  local created = until_served(1)
  local updated = timing.median(3, function(round)
    return until_served(1 + round)
  end)
  return { { "first version served", created }, { "next version served", updated } }
end

return {
  { name = "Tool steps", unit = "steps", sizes = { 10, 100 }, measure = steps },
  { name = "Edit of an open file", unit = "lines", sizes = { 1000, 10000 }, measure = edit },
  { name = "Noisy command", unit = "MB", sizes = { 10, 100 }, measure = noisy_command },
  { name = "Artifact preview", unit = "kB of HTML", sizes = { 20, 200 }, measure = artifact },
}
