local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local artifacts = require("support.artifacts")
local curl = artifacts.curl

local function admin(world, words)
  return vim.trim(world:shell(("%s/target/debug/hypex-hub --data ../hub admin %s"):format(world.ROOT, words)))
end

local function start_hub(world, ...)
  local url
  local command = {
    world.ROOT .. "/target/debug/hypex-hub",
    "serve",
    "--data",
    world.folder .. "/hub",
    "--listen",
    "127.0.0.1:0",
    ...,
  }
  local hub = world:spawn(command, function(output)
    url = url or output:match("http://%S+")
  end)
  return world:wait("the hub", function()
    return url
  end), hub
end

local function sign_in(world, url, token)
  world:click("Sign in")
  world:see("Address of your hub")
  world:type(url .. "<CR>")
  world:see("Token, from")
  world:type(token .. "<CR>")
end

local function share(world, url, token, document)
  local body = vim.json.encode({ title = "<i>t</i>", document = document })
  world:write({ body = body })
  return curl(world, url .. "/api/shares", "-H", "Authorization: Bearer " .. token, "--json", "@" .. world:path("body"))
end

test("signing in, counting turns, sharing, the account's page and deleting, against a real hub", function(world)
  local url = start_hub(world)
  local token = admin(world, "create tester")
  artifacts.open(world)
  world:turn("while signed out")
  sign_in(world, url .. "/account", "wrong")
  world:see("does not take that token")
  sign_in(world, url:gsub("http://", ""), token)
  world:see(" tester ")
  world:reply({ text = "Private words", usage = { prompt_tokens = 1200, completion_tokens = 34 } })
  world:turn("more private words")
  local jar = world:path("../cookies")
  curl(world, url .. "/account", "-d", "secret=" .. token, "-c", jar)
  world:wait("the turn to be counted", function()
    return select(2, curl(world, url .. "/account", "-b", jar)):find("1,200")
  end)
  world:click("tester")
  local link = artifacts.browsed(world, 1)
  local account = world:browser():open(link)
  account:see("In all\t1\t1,200\t34")
  equal((curl(world, link)), 401)

  local source =
    "<button onclick='this.append(\"!\")'>Shared</button><script>try { parent.document.title = 'x' } catch {}</script>"
  local page = world:browser():open(artifacts.make(world, "html", "<b>Demo</b>", source))
  page:see_in_frame("Shared")
  page:click("Share")
  page:see("This uploads version 1 to " .. url)
  page:picture("share")
  contains(admin(world, "list"), "0 share(s)")
  page:click("Upload and share")
  page:see("It is shared")
  local shared = page:eval("document.querySelector('#link').value")
  assert(shared:find("/s/" .. ("[%w_-]"):rep(16) .. "$"), shared)
  page = world:browser():open(shared)
  page:see("Shared by tester")
  page:click("Shared", true)
  page:see_in_frame("Shared!")
  equal({
    page:eval("document.title"),
    page:in_frame("origin"),
    page:in_frame(("fetch(%q).then(() => 1, () => 0)"):format(shared)),
  }, { "<b>Demo</b>", "null", 0 })
  page:picture("shared")

  account = world:browser():open(url .. "/account")
  account:see("<b>Demo</b>")
  account:picture("account")
  account:click("Delete")
  account:see("Nothing is shared")
  equal({ curl(world, shared), (curl(world, shared .. "/frame")) }, { 404, 404 })

  local stored = world:read(world.folder .. "/hub/hub.sqlite")
  for _, text in ipairs({ token, "rivate words", "onclick" }) do
    lacks(stored, text)
  end
  equal(vim.fn.getfperm(world.home .. "/.local/share/hypex/account.json"), "rw-------")
  lacks(world:describe() .. world:eval("execute('history all')"), token)
  admin(world, "revoke tester")
  world:browser():open(url .. "/account"):see("paste the token")
  equal((curl(world, url .. "/api/me", "-H", "Authorization: Bearer " .. token)), 401)
  world:command("HypexAccount signout")
  world:see("Sign in")
end)

test("the panel asks before it shares, and without a hub writes one file", function(world)
  local url = start_hub(world)
  artifacts.open(world)
  artifacts.make(world, "svg", "Dot", "<svg><text>Dotted</text></svg>")
  local function press_share()
    world:command(
      "call win_gotoid(filter(getwininfo(), {_, w -> getbufvar(w.bufnr, '&ft') == 'hypex-versions'})[0].winid)"
    )
    world:type("s")
  end
  press_share()
  world:see("A link needs a hub")
  world:confirm("Share this artifact?", "w")
  world:see("Wrote ")
  world:browser():open("file://" .. world:path("dot.html")):see_in_frame("Dotted")

  sign_in(world, url, admin(world, "create tester"))
  world:see(" tester ")
  press_share()
  world:confirm("Share this artifact?", "n")
  contains(admin(world, "list"), "0 share(s)")
  world:type("s")
  world:confirm("Share this artifact?", "y")
  world:see("Shared and yanked")
  contains(select(2, curl(world, world:eval('@"') .. "/frame")), "Dotted")
end)

test("a hub that hangs delays no turn, and a token never goes out in the clear", function(world)
  local url, hub = start_hub(world)
  artifacts.open(world)
  sign_in(world, "http://hub.example", "token")
  world:see("starts with https://")
  sign_in(world, url, admin(world, "create tester"))
  world:see(" tester ")
  hub:kill("sigstop")
  equal({ world:turn("one"), world:turn("two") }, { "done", "done" })
  lacks(world:describe(), "not counted")
end)

test("the hub holds users to their limits and their own shares", function(world)
  local url = start_hub(world, "--shares-per-hour", "3", "--quota-mb", "1")
  local token, other = admin(world, "create one"), admin(world, "create two")
  equal((share(world, url, "wrong", "x")), 401)
  equal((share(world, url, token, ("x"):rep(10 * 2 ^ 20 + 1))), 413)
  local path = vim.json.decode((select(2, share(world, url, token, ("x"):rep(600000))))).path
  contains(select(2, share(world, url, token, ("x"):rep(600000))), "would pass 1 MB")
  equal(
    { share(world, url, token, "x"), share(world, url, token, "x"), (share(world, url, other, "x")) },
    { 200, 429, 200 }
  )
  contains(select(2, curl(world, url .. path)), "&lt;i&gt;t")

  local function delete(whose)
    return (
      curl(world, url .. path:gsub("/s/", "/api/shares/"), "-X", "DELETE", "-H", "Authorization: Bearer " .. whose)
    )
  end
  local jar = world:path("cookies")
  equal((curl(world, url .. "/account", "-d", "secret=" .. token, "-c", jar)), 303)
  equal((curl(world, url .. path:gsub("/s/", "/account/delete/"), "-d", "secret=guessed", "-b", jar)), 403)
  equal({ delete(other), curl(world, url .. path), delete(token), (curl(world, url .. path)) }, { 404, 200, 200, 404 })
  admin(world, "remove ONE")
  equal(admin(world, "list"), "two\t1 token(s)\t1 share(s)")
end)
