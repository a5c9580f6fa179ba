local suite = require("support.suite")
local test, test_with, equal, contains, lacks = suite.test, suite.test_with, suite.equal, suite.contains, suite.lacks

test("read_sqlite reads within bounds, and changes or makes no file", function(world)
  -- The hub's database is a real one, and byte 18 puts it in WAL mode.
  world:shell(world.ROOT .. "/target/debug/hypex-hub --data . admin create 'Zoë'; cp hub.sqlite ../outside.db")
  local bytes = world:read("hub.sqlite")
  world:open({
    files = { ["a ?#.db"] = bytes:sub(1, 18) .. "\2\2" .. bytes:sub(21), text = ("no database\n"):rep(20) },
    options = { run_mode = "plan" },
  })
  local listing, endless =
    world:shell("ls -A; cksum *.db hub.sqlite"), "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
  local cases = {
    {
      "a ?#.db",
      "SELECT name, id, NULL AS no, x'00ff' AS b FROM users;",
      '["name","id","no","b"]\n["Zoë",1,null,"[blob of 2 bytes]"]',
    },
    { "hub.sqlite", "PRAGMA table_info(users)", '"name","TEXT"' },
    { "hub.sqlite", "SELECT value FROM json_each('[7]')", "[7]" },
    { "hub.sqlite", endless .. "SELECT i FROM n", "[200]\n[cut" },
    { "hub.sqlite", endless .. "SELECT count(*) FROM n", "over 5 s" },
    { "hub.sqlite", "SELECT length(randomblob(900000000))", "memory" },
    { "hub.sqlite", "SELECT 1; DELETE FROM users", "Error" },
    { "hub.sqlite", "SELECT load_extension('x')", "Error" },
    { "text", "SELECT * FROM sqlite_master", "not a database" },
    { "../outside.db", "SELECT 1", "outside the workspace" },
    { "new.db", "SELECT 1", "is no file" },
  }
  for _, query in ipairs({
    "DELETE FROM users RETURNING id",
    "ATTACH '../outside.db' AS o",
    "VACUUM INTO 'copy.db'",
    "PRAGMA user_version = 9",
    "CREATE TEMP TABLE t(a)",
  }) do
    table.insert(cases, { "hub.sqlite", query, "Only a SELECT" })
  end
  world:patiently(
    world.run,
    world,
    unpack(vim.tbl_map(function(case)
      return { "read_sqlite", { path = case[1], query = case[2] } }
    end, cases))
  )
  for index, case in ipairs(cases) do
    contains(world:results()[index], case[3])
  end
  equal(world:shell("ls -A; cksum *.db hub.sqlite"), listing)
end)

test("the desktop's tools are off until enabled, and say why where they cannot work", function(world)
  world:open({ options = { run_mode = "auto" } })
  contains(world:run({ "desktop_screenshot" }), "are off")
  lacks(vim.json.encode(world.requests[1].body.tools), "desktop_")
  world:quit()
  world:open({ options = { desktop = true }, env = { XDG_SESSION_TYPE = "wayland" } })
  contains(world:run({ "desktop_key", { key = "a" } }), "X11")
end)

test_with("Xvfb", "the desktop's tools see, click, type and scroll in a real window", function(world)
  local said = "\n"
  world:spawn({ "Xvfb", "-displayfd", "1", "-screen", "0", "2400x1000x24", "-nolisten", "tcp" }, function(output)
    said = said .. output
  end)
  local display = ":" .. world:wait("Xvfb", function()
    return said:match("\n(%d+)\n")
  end)
  world:write({
    ["page.html"] = '<body style="margin:0;height:9000px;background:#f00">Ready<textarea style="position:fixed;left:400px;top:300px;width:400px;height:300px"></textarea>',
  })
  local page = world:browser(display):open("file://" .. world:path("page.html"))
  page:see("Ready")
  world:open({ options = { desktop = true }, env = { DISPLAY = display } })
  world:propose({ "desktop_screenshot" })
  world:answer("a")
  world:confirm("Always allow?", "y")
  world:finish()
  local png = world.requests[#world.requests].raw:match('data:image/png;base64,([^"]+)')
  contains(world.requests[#world.requests].raw, "of 1200x500")
  equal(
    page:eval(([[fetch("data:image/png;base64,%s").then(r => r.blob()).then(createImageBitmap).then(image => {
    const context = new OffscreenCanvas(1200, 500).getContext("2d");
    context.drawImage(image, 0, 0);
    return [...context.getImageData(100, 200, 1, 1).data];
  })]]):format(png)),
    { 255, 0, 0, 255 }
  )

  world:lua("require('hypex').setup(vim.tbl_extend('force', require('hypex')._options, { run_mode = 'auto' }))")
  local results = {
    world:run(
      { "desktop_click", { x = 300, y = 230 } },
      { "desktop_type", { text = "wrong" } },
      { "desktop_key", { key = "Ctrl+A" } },
      { "desktop_type", { text = "Hi, $é→\n2" } },
      { "desktop_scroll", { direction = "down", x = 100, y = 200 } },
      { "desktop_click", { x = 1200, y = 0 } },
      { "desktop_key", { key = "hyper+q" } }
    ),
  }
  world:wait("the typing and scrolling", function()
    return vim.deep_equal(
      page:eval("[document.querySelector('textarea').value, scrollY > 0]"),
      { "Hi, $é→\n2", true }
    )
  end)
  contains(results[6], "outside the screenshot")
  contains(results[7], "no key")
end)
