package console

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/metrics"
)

const (
	loginLifetime = 12 * time.Hour
	mostLogins    = 1000
)

// A login is one browser's. It lives in memory, so a restart ends it.
type login struct {
	account *accounts.Account // as it was when it logged in
	ends    time.Time
	token   string // which each of its forms sends back
	key     []byte // signs the statements that it has been shown

	mu   sync.Mutex
	runs []*run
}

type loginPage struct {
	User, Next, Problem string
	Exposed             bool // the password would cross a network in the clear
}

func peer(r *http.Request) netip.Addr {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address matches no account's host.
	return address.Addr().Unmap()
}

// forwarded reports whether a proxy says that it has passed a request on.
func forwarded(r *http.Request) bool {
	headers := []string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"}
	return slices.ContainsFunc(headers, func(name string) bool { return r.Header.Get(name) != "" })
}

// cookie has the port in its name, since browsers share cookies among a host's ports.
func cookie(r *http.Request, value string) *http.Cookie {
	_, port, _ := net.SplitHostPort(r.Host)
	secure := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:")
	return &http.Cookie{Name: "sinter" + port, Value: value, Path: "/", HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode}
}

// ownPage matches the addresses to which a login may lead on.
var ownPage = regexp.MustCompile(`^/[a-z]*(\?[[:graph:]]*)?$`)

func (c *Console) showLogin(w http.ResponseWriter, r *http.Request) {
	c.askLogin(w, r, http.StatusOK, "")
}

func (c *Console) askLogin(w http.ResponseWriter, r *http.Request, status int, problem string) {
	c.render(w, status, "login.html", frame{Title: "Log in", Page: loginPage{
		User: r.PostFormValue("user"), Next: r.FormValue("next"), Problem: problem, Exposed: r.TLS == nil && !peer(r).IsLoopback(),
	}})
}

func (c *Console) logIn(w http.ResponseWriter, r *http.Request) {
	// An account without a password is for this machine's users, and a proxy here makes all its clients look like those.
	if r.PostFormValue("password") == "" && forwarded(r) {
		metrics.FailedLogins.Inc()
		c.cfg.Log.Warn("login failed", "client", r.RemoteAddr, "reason", "no password through a proxy at the console")
		c.askLogin(w, r, http.StatusUnauthorized, "A login through a proxy needs an account with a password.")
		return
	}
	attempt, err := c.gate.Begin(r.Context(), r.PostFormValue("user"), peer(r))
	if err != nil {
		c.cfg.Log.Error("checking a login", "error", err)
		c.askLogin(w, r, http.StatusServiceUnavailable, "The accounts cannot be read now. The server's log says why.")
		return
	}
	account := attempt.Password(r.Context(), r.PostFormValue("password"))
	if account == nil {
		metrics.FailedLogins.Inc()
		c.cfg.Log.Warn("login failed", "client", r.RemoteAddr, "reason", "wrong user or password at the console")
		c.askLogin(w, r, http.StatusUnauthorized, "The user or the password is wrong.")
		return
	}
	id := rand.Text()
	c.logins.Add(id, &login{account: account, ends: time.Now().Add(loginLifetime), token: rand.Text(), key: []byte(rand.Text())})
	http.SetCookie(w, cookie(r, id))
	next := r.PostFormValue("next")
	if !ownPage.MatchString(next) {
		next = "/"
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (c *Console) logOut(r *request) error {
	gone := cookie(r.Request, "")
	if given, err := r.Cookie(gone.Name); err == nil {
		c.logins.Remove(given.Value)
	}
	gone.MaxAge = -1
	http.SetCookie(r.w, gone)
	http.Redirect(r.w, r.Request, "/login", http.StatusSeeOther)
	return nil
}

// identify returns the request's login, and its account as it is now. It returns
// no login if the account has been dropped or its password changed, or if the
// browser has moved to an address from which the account may not log in.
func (c *Console) identify(r *http.Request) (*login, *accounts.Account, error) {
	given, err := r.Cookie(cookie(r, "").Name)
	if err != nil {
		return nil, nil, nil //nolint:nilerr // It has no cookie.
	}
	l, ok := c.logins.Get(given.Value)
	if !ok || time.Now().After(l.ends) || !l.account.Admits(peer(r)) {
		return nil, nil, nil
	}
	account, err := c.cfg.Service.Accounts().Refresh(r.Context(), l.account)
	if errors.Is(err, accounts.ErrNotFound) || err == nil && !account.SamePassword(l.account) {
		return nil, nil, nil
	}
	return l, account, err
}

func (c *Console) authenticated(serve handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l, account, err := c.identify(r)
		switch {
		case err != nil:
			c.cfg.Log.Error("checking a login", "error", err)
			http.Error(w, "The accounts cannot be read now; the log says why", http.StatusServiceUnavailable)
			return
		case l == nil && r.Method == http.MethodGet && r.URL.RequestURI() != "/":
			http.Redirect(w, r, link("/login", "next", r.URL.RequestURI()), http.StatusSeeOther)
			return
		case l == nil:
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		req := &request{Request: r.WithContext(accounts.NewContext(r.Context(), account)), w: w, login: l, account: account}
		if r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(req.PostFormValue("token")), []byte(l.token)) != 1 {
			err = fault.Errorf(accounts.ErrDenied, "the form is from an earlier login, or from another site; reload the page")
		} else {
			err = serve(req)
		}
		if err != nil {
			c.showError(req, err)
		}
	})
}
