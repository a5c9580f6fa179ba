local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local artifacts = require("support.artifacts")
local create, update, make, curl = artifacts.create, artifacts.update, artifacts.make, artifacts.curl

local FOLDER = ".hypex/artifacts/"

local function saved(world, name)
  return world:wait(name, function()
    return world:read(FOLDER .. name)
  end)
end

local function go_to(world, filetype)
  world:lua(
    "local wanted = ... for _, w in ipairs(vim.api.nvim_list_wins()) do if vim.bo[vim.fn.winbufnr(w)].filetype == wanted then vim.api.nvim_set_current_win(w) end end",
    filetype
  )
  world:type("<C-\\><C-n>")
end

test("/artifact asks on a card, opens the panel without the focus, and can be undone", function(world)
  world:open({ columns = 80, rows = 24 })
  world:calls(create("HTML", "Hello page", "&lt;h1&gt;Hi &amp;amp; bye&lt;/h1&gt;"))
  world:say("/artifact a greeting")
  equal({ world:card().title, world:read(FOLDER .. "hello-page/v1.html") }, { "Artifact Hello page" })
  contains(world:messages()[2].content, "artifact_create")
  world:see("<h1>Hi &amp; bye</h1>")
  world:answer("a")
  world:finish()
  local event = world:events("HypexArtifact")[1].data
  equal(
    { saved(world, "hello-page/v1.html"), event.id, world:eval("g:opened") },
    { "<h1>Hi &amp; bye</h1>", "hello-page", { event.url } }
  )
  world:see("Hello page  v1")
  world:see("http://127.0.0.1:")
  equal(world:eval("&filetype . mode()"), "hypex-inputi")

  world:restore("<C-M-z>")
  world:see_no("Hello page  v1")
  equal(vim.fn.isdirectory(world:path(FOLDER .. "hello-page")), 0)
  world:restore(":HypexRedoCheckpoint<CR>")
  world:command("HypexMode plan")
  local blocked, listed = world:run(update("hello-page", "<p>"), { "artifact_list" })
  contains(blocked, "Blocked")
  equal(listed, 'hello-page: "Hello page", .hypex/artifacts/hello-page/v1.html')
end)

test("the panel saves, compares and rolls back, and the model cannot drop the user's version", function(world)
  artifacts.open(world)
  make(world, "svg", "Dot", "<svg>one</svg>\n")
  go_to(world, "svg")
  world:type("citmine<Esc>:w<CR>:w<CR>")
  equal(saved(world, "dot/v2.svg"), "<svg>mine</svg>\n")
  contains(world:run(update("dot", "<svg>stale</svg>")), "Read .hypex/artifacts/dot/v2.svg first")

  world:type("citunsaved<Esc>")
  world:calls(require("support.calls").read(FOLDER .. "dot/v2.svg"))
  world:run(update("Dot", "<svg>three</svg>"))
  world:see("v3 is newer than your edits")
  world:see("<svg>unsaved</svg>")
  world:command("edit!")
  world:see("<svg>three</svg>")

  go_to(world, "hypex-versions")
  world:type("Gd")
  world:see("dot.svg, v1")
  world:type("qr")
  equal({ saved(world, "dot/v4.svg"), world:read(FOLDER .. "dot/v3.svg") }, { "<svg>one</svg>\n", "<svg>three</svg>" })
  world:see("Dot  v4")
  equal(#world:eval("g:opened"), 1)
  world:type("q")
  world:see_no("Dot  v4")
  world:command("HypexArtifacts")
  world:see("dot · svg · v4")
  world:type("<CR>")
  world:see("Dot  v4")
  artifacts.browsed(world, 2)
end)

test("a save that fails leaves the buffer unsaved", function(world)
  artifacts.open(world)
  make(world, "html", "Big", "<p>")
  go_to(world, "html")
  world:command("call setline(1, repeat([repeat('x', 999)], 2200)) | write")
  world:see("at most 2 MB")
  equal({ world:eval("&modified"), world:read(FOLDER .. "big/v2.html") }, { 1 })
end)

test("ids and titles are data, and links in a repository's artifacts are not followed", function(world)
  world:write({ [world.folder .. "/outside/v1.html"] = "private", [FOLDER .. "linked/v1.html"] = "fine" })
  world:shell("cd .hypex/artifacts; ln -s ../../../outside away; ln -s ../../../../outside/v1.html linked/v2.html")
  artifacts.open(world, { env = { SSH_CONNECTION = "yes" } })
  local title = "%{execute('qa!')}\n<b>"
  local results = {
    world:run(
      create("html", title, "<p>", "../../x/$(y)"),
      create("html", "日本", "<p>"),
      create("html", "日本", "<p>2"),
      create("pdf", "a", "b"),
      update("away", "<p>"),
      { "artifact_list" }
    ),
  }
  equal(
    world:shell("cd .hypex/artifacts; echo */v1.html"),
    "artifact-2/v1.html artifact/v1.html away/v1.html linked/v1.html x-y/v1.html\n"
  )
  contains(results[4], "The kind is")
  contains(results[5], "outside the workspace")
  contains(results[6], "linked/v1.html")
  lacks(results[6], "away")
  equal(world:eval("g:opened"), {})
  world:command("HypexArtifacts")
  world:see("Enter open")
  world:type("x-y<CR>")
  world:see("ssh -L")
  world:type("q")
  world:see("%{execute('qa!')} <b>  v1")
end)

test("the server wants its token, a loopback name and its own origin", function(world)
  artifacts.open(world)
  local url = make(world, "html", "Page", "<p>one")
  world:run(update("page", "<p>two"))
  local root, port = url:match("^(http://127.0.0.1:(%d+))/[%w_-]+/page/$")
  equal({ curl(world, url .. "2/source") }, { 200, "<p>two" })
  equal((curl(world, url, "-H", "Host: localhost:1234")), 200)
  for _, request in ipairs({
    { root .. "/" },
    { root .. "/wrong/page/1/source" },
    { root .. "/run/page/wrong/1/frame" },
    { url .. "1/source", "-H", "Host: rebound.example:" .. port },
    { url .. "1/rollback", "-d", "", "-H", "Origin: null" },
    { url .. "1/rollback", "-d", "", "-H", "Origin: http://127.0.0.1:1" },
  }) do
    equal((curl(world, unpack(request))), 403)
  end
  equal((curl(world, url:gsub("page/$", "..%%2F..%%2F/1/source"), "--path-as-is")), 422)
  equal(world:read(FOLDER .. "page/v3.html"), nil)
end)

test("the page has its tabs and toolbar, reloads live and rolls back", function(world)
  artifacts.open(world, { env = { PATH = "/nowhere" } })
  local first = "<style>h1 { color: teal }</style>\n<h1>First</h1>\n<script>localStorage.setItem('a', 1)</script>\n"
  local page = world:browser():open(make(world, "html", "<img src=x> & co", first, "page"))
  page:see("<img src=x> & co")
  page:see_in_frame("First")
  world:run(update("page", "<h1>Second</h1>"))
  page:see_in_frame("Second")
  page:click("Versions")
  page:picture("versions")
  page:click("View")
  page:see("This is an older version")
  page:see_in_frame("First")
  page:click("Versions")
  page:click("Roll back")
  page:see("html · v3")
  world:see("& co  v3")
  equal(saved(world, "page/v3.html"), first)

  page:click("Code")
  page:see("<h1>First</h1>")
  equal(
    page:eval("['.tag', '.property', '.string'].map(style => document.querySelector(style).textContent)"),
    { "style", "color", "'a'" }
  )
  page:click("Copy")
  page:see("Copied")
  equal(page:eval("navigator.clipboard.readText()"), first)
  page:click("Download")
  equal(world:read(world:browser():downloaded("page-v3.html")), first)
  page:in_frame("document.body.append('changed')")
  page:click("Refresh")
  world:wait("a fresh frame", function()
    return page:in_frame("document.body.innerText.trim()") == "First"
  end)
  page:click("Fullscreen")
  world:wait("full screen", function()
    return page:eval("document.fullscreenElement.id") == "preview"
  end)

  world:write({
    [FOLDER .. "page/v4.svg"] = '\239\187\191<svg xmlns="http://www.w3.org/2000/svg"><text y="20">Drawn</text></svg>',
  })
  page:see_in_frame("Drawn")
  assert(page:in_frame("document.querySelector('text').getBBox().width") > 20)
  equal(page:eval("document.querySelector('#faults').hidden"), true)
  world:browser():open(page:eval("document.querySelector('#open').href")):see_in_frame("Drawn")

  page = world:browser():open(make(world, "jsx", "Needs npm", "export default () => <p/>"))
  page:see("React is installed once, which needs npm")
  lacks(page:eval("document.body.innerText"), "Ask the agent")
end)

local COUNTER = [[
import { useState } from "react";
import { Plus } from "lucide-react";
import { Bar, BarChart, XAxis } from "recharts";

// A counter, and a chart of it.
export default function Counter() {
  const [count, setCount] = useState(0);
  return (
    <div className="flex flex-col items-center gap-4 p-8">
      <h1 className="text-3xl font-bold">Count: {count}</h1>
      <button className="rounded-lg bg-blue-600 px-4 py-2 text-white" onClick={() => setCount(count + 1)}>More</button>
      <Plus />
      <BarChart width={300} height={160} data={[{ name: "</script>", count }]}><XAxis dataKey="name" /><Bar dataKey="count" /></BarChart>
    </div>
  );
}
]]

test("React and Mermaid render, then offline too, and their errors go to the agent", function(world)
  artifacts.open(world)
  local page = world:browser():open(make(world, "jsx", "Counter", COUNTER))
  world:patiently(page.see_in_frame, page, "Count: 0")
  world:wait("Tailwind", function()
    return page:in_frame("getComputedStyle(document.querySelector('h1')).fontSize") == "30px"
  end)
  page:click("More", true)
  page:see_in_frame("Count: 1")
  equal(page:in_frame("document.querySelectorAll('svg.lucide, svg.recharts-surface').length"), 2)
  page:picture("preview")
  page:click("Code")
  page:see("useState(0)")
  page:picture("code")
  page = world:browser():open(make(world, "mermaid", "Flow", "graph LR\n  Idea --&gt; Build --&gt; Ship"))
  world:patiently(page.see_in_frame, page, "Ship")
  assert(page:in_frame("document.querySelector('svg').getBoundingClientRect().width") > 100)
  page:picture("mermaid")
  world:quit()

  artifacts.open(world, { env = { PATH = "/nowhere" } })
  local typed = "type Props = { n?: number };\nconst App = ({ n = 2 }: Props) => <p>Typed {useState<number>(n)[0]}</p>;"
  page = world:browser():open(make(world, "tsx", "Typed", typed))
  page:see_in_frame("Typed 2")
  contains(world:run(update("typed", "const a = <p>;")), "does not compile")
  page:see("artifact.tsx:1:")
  page:picture("fault")
  world:run(
    update(
      "typed",
      ('import secret from "%s"; export default () => <p>{secret}</p>'):format(
        world:path(FOLDER .. "typed/artifact.json")
      )
    )
  )
  page:see("Cannot import")
  world:run(update("typed", 'export default () => { throw new Error("@.env ``` broke") }'))
  page:see("broke")
  page:click("Ask the agent to fix it")
  world:finish()
  contains(world:messages()[#world:messages()].content, "Fix the artifact typed (`.hypex/artifacts/typed/v4.tsx`)")
  lacks(world:messages()[#world:messages()].content, "Not attached")
  world:run(create("mermaid", "Typed", "graph LR\n  A --> [", "typed"))
  page:see("line 2")
  world:run(create("html", "Typed", "<p>\n<script>missing()</script>", "typed"))
  page:see("missing is not defined (line 2)")
  world:run(create("svg", "Typed", "<svg><g></svg>", "typed"))
  page:see("on line 1")
end)

-- It is handed the token, which no real artifact has, and a server of the test's own to call.
local function prying(url, listener)
  local script = [[<body><script>(async () => {
    const tries = {
      rollback: () => fetch("URL1/rollback", { method: "POST", mode: "no-cors" }),
      source: () => fetch("URL1/source"),
      parent: () => parent.location.href,
      cookie: () => document.cookie,
      window: () => open("LISTENER").closed,
      top: () => { top.location = "LISTENER" },
      peer: () => new RTCPeerConnection(),
    };
    const passed = [];
    for (const [name, attempt] of Object.entries(tries)) try { await attempt(); passed.push(name) } catch {}
    new Image().src = "LISTENER";
    navigator.sendBeacon("LISTENER");
    document.body.insertAdjacentHTML("beforeend", `<form method=post action="URL1/rollback"></form><iframe src="LISTENER"></iframe>
      <p>passed:${passed}; knows:${[location, document.referrer, document.baseURI, name]}; done</p>`);
  })()</script>]]
  return (script:gsub("URL", url):gsub("LISTENER", listener))
end

test("an artifact reaches neither the server's actions nor the network, in any of its pages", function(world)
  local reached = {}
  function world.listing(request)
    table.insert(reached, request.head:match("/pried%S*"))
  end
  artifacts.open(world)
  local url = make(world, "html", "Pry", "<p>one")
  world:run(update("pry", prying(url, world.url .. "/pried")))
  local page = world:browser():open(url)
  page:see("an artifact has no network")
  local external = page:eval("document.querySelector('#open').href")
  page:click("Share")
  page:see("A link needs a hub")
  page:picture("no-hub")
  page:click("Download one HTML file")
  local file = world:browser():downloaded("pry.html")
  for _, address in ipairs({ url, external, "file://" .. file }) do
    page = world:browser():open(address)
    local own
    world:wait("the attempts at " .. address, function()
      -- The last frame may be the one that the artifact made.
      for context = 1, page.frame_context or 0 do
        own = page:eval("document.querySelector('form + iframe + p').innerText", context) and context or own
      end
      return own
    end)
    local report = page:eval("document.querySelector('p').innerText", own)
    contains(report, "passed:; knows:")
    lacks(report, url:match("([^/]+)/pry/$"))
    page:eval(
      ("document.forms[0].submit(); setTimeout(() => location = %q, 50)"):format(world.url .. "/pried-by-leaving"),
      own
    )
    world:wait("the frame to be blocked", function()
      return not page:eval("document.querySelector('form + iframe') != null", own)
    end)
  end
  world:browser():open(external .. "/frame"):see("runs only inside its page")
  equal({ reached, world:read(FOLDER .. "pry/v3.html") }, { {} })
end)

test("an origin that the settings allow can be reached", function(world)
  function world.listing()
    return { body = "document.write('<p>From afar</p>')" }
  end
  artifacts.open(
    world,
    { options = { artifacts = { allowed_origins = { (world.url:gsub("/v1", "")) }, open_browser = false } } }
  )
  world
    :browser()
    :open(make(world, "html", "Far", ('<body><script src="%s/a.js"></script>'):format(world.url)))
    :see_in_frame("From afar")
  equal(world:eval("g:opened"), {})
end)
