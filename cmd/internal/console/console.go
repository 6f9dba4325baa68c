// Package console is the web page on which people see and steer maintenance.
//
// It changes nothing itself. Each action is a statement, shown to the user and run in
// an SQL session of their account, so the grants hold here as they do for any client.
//
// A page makes an offer for each statement that it shows: a button that sends back a
// signed ticket. Posting the ticket starts a run, whose progress and result the page
// then polls. A statement that deletes is offered only on its preview page, and its
// run deletes no more than that preview listed.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinter/sinter/cmd/internal/healthcache"
	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

//go:embed static
var static embed.FS

//go:embed templates
var templates embed.FS

// Config is what a Console works with.
type Config struct {
	Catalog      *storage.Catalog
	Service      *service.Service
	Engine       *sqlengine.Engine
	Health       *healthcache.Cache
	RootPassword string
	Log          *slog.Logger
}

// A Console is an http.Handler. It leaves the checks of Host and origin to package web.
type Console struct {
	http.Handler
	cfg      Config
	gate     *accounts.Gate
	pages    *template.Template
	logins   *lru.Cache[string, *login]              // by cookie
	listings *lru.Cache[string, *procedures.Preview] // by preview.Listing

	lifetime context.Context // of the statements that users have started
	stop     context.CancelCauseFunc
	running  sync.WaitGroup
}

// New returns a console, which must be closed.
func New(cfg Config) *Console {
	c := &Console{
		cfg:   cfg,
		gate:  accounts.NewGate(accounts.Of(cfg.Service), cfg.RootPassword),
		pages: template.Must(template.New("").Funcs(functions).ParseFS(templates, "templates/*.html")),
	}
	// These fail only for a size below 1.
	c.logins, _ = lru.New[string, *login](maxLogins)
	c.listings, _ = lru.New[string, *procedures.Preview](maxListings)
	c.lifetime, c.stop = context.WithCancelCause(context.Background())

	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(static))
	mux.HandleFunc("GET /login", c.showLogin)
	mux.HandleFunc("POST /login", c.logIn)
	mux.Handle("POST /logout", c.authenticated(c.logOut))
	mux.Handle("GET /{$}", c.authenticated(c.showTables))
	mux.Handle("GET /table", c.authenticated(c.showTable))
	mux.Handle("GET /preview", c.authenticated(c.showPreview))
	mux.Handle("POST /run", c.authenticated(c.startRun))
	mux.Handle("GET /run", c.authenticated(c.showRun))
	mux.Handle("GET /jobs", c.authenticated(c.showJobs))
	mux.Handle("GET /slow", c.authenticated(c.showSlow))
	mux.Handle("GET /", c.authenticated(func(*request) error { return errNoPage }))
	c.Handler = mux
	return c
}

// Close shuts down the statements that are running, and waits for them. No request may follow.
func (c *Console) Close() {
	c.stop(procedures.ErrShutdown)
	c.running.Wait()
}

// A handler serves someone who is logged in. Its error becomes a page.
type handler func(*request) error

// A request is that of a user who is logged in. Its context carries the user's account.
type request struct {
	*http.Request
	w       http.ResponseWriter
	login   *login
	account *accounts.Account
}

// A frame is the data that every page's template is given.
type frame struct {
	Title   string
	Section string // the entry of the menu that the page is under
	Catalog string
	User    string
	Token   string   // see login.token
	Run     *runView // the statement whose banner the page shows, or nil
	Page    any      // the page's own data
}

// show writes the page of the named template for a user.
func (c *Console) show(r *request, status int, name, section, title string, page any) {
	c.render(r.w, status, name, frame{
		Title:   title,
		Section: section,
		Catalog: c.cfg.Catalog.Name(),
		User:    r.account.User,
		Token:   r.login.token,
		Run:     r.login.viewRun(r.FormValue("run")),
		Page:    page,
	})
}

// render fills a template in memory first, so that a failure does not leave half a page.
func (c *Console) render(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer
	if err := c.pages.ExecuteTemplate(&page, name, data); err != nil {
		c.cfg.Log.Error("drawing a page failed", "page", name, "error", err)
		http.Error(w, "The page could not be drawn; the log says why", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // The browser may have left.
}

var errNoPage = errors.New("there is no such page")

func (c *Console) showError(r *request, err error) {
	status := http.StatusInternalServerError
	title := "That did not work"
	switch {
	case errors.Is(err, accounts.ErrDenied):
		status = http.StatusForbidden
		title = "Not allowed"
	case errors.Is(err, errNoPage), errors.Is(err, storage.ErrNoTable), errors.Is(err, storage.ErrNoNamespace):
		status = http.StatusNotFound
		title = "Not found"
	case errors.Is(err, storage.ErrInvalid):
		status = http.StatusBadRequest
	}
	c.show(r, status, "error.html", "", title, err.Error())
}
