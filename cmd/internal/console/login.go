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
	maxLogins     = 1000
)

// A login is one browser's session. It lives in memory, so a restart ends it.
type login struct {
	account *accounts.Account // as it was when it logged in
	ends    time.Time
	token   string // each form sends it back, which another site's form cannot
	key     []byte // signs the statements that it has been shown

	mu   sync.Mutex
	runs []*run
}

type loginPage struct {
	User    string
	Next    string // where to go after the login
	Problem string
	Exposed bool // the password would cross a network in the clear
}

// peer returns the address that a request came from.
func peer(r *http.Request) netip.Addr {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address matches no account's host.
	return address.Addr().Unmap()
}

// forwarded reports whether a proxy says that it has passed a request on.
func forwarded(r *http.Request) bool {
	headers := []string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"}
	return slices.ContainsFunc(headers, func(name string) bool { return r.Header.Get(name) != "" })
}

// cookie returns the login's cookie. Its name has the port in it, since browsers
// share cookies among a host's ports.
func cookie(r *http.Request, value string) *http.Cookie {
	_, port, _ := net.SplitHostPort(r.Host)
	return &http.Cookie{
		Name:     "sinter" + port,
		Value:    value,
		Path:     "/",
		HttpOnly: true,
		Secure:   r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
		SameSite: http.SameSiteStrictMode,
	}
}

// ownPage matches the addresses to which a login may redirect, so that it never leads to another site.
var ownPage = regexp.MustCompile(`^/[a-z]*(\?[[:graph:]]*)?$`)

func (c *Console) showLogin(w http.ResponseWriter, r *http.Request) {
	c.askLogin(w, r, http.StatusOK, "")
}

func (c *Console) askLogin(w http.ResponseWriter, r *http.Request, status int, problem string) {
	page := loginPage{
		User:    r.PostFormValue("user"),
		Next:    r.FormValue("next"),
		Problem: problem,
		Exposed: r.TLS == nil && !peer(r).IsLoopback(),
	}
	c.render(w, status, "login.html", frame{Title: "Log in", Page: page})
}

// refuseLogin logs the reason for a failed login, and shows its user the problem.
func (c *Console) refuseLogin(w http.ResponseWriter, r *http.Request, reason, problem string) {
	metrics.FailedLogins.Inc()
	c.cfg.Log.Warn("login failed", "client", r.RemoteAddr, "reason", reason)
	c.askLogin(w, r, http.StatusUnauthorized, problem)
}

func (c *Console) logIn(w http.ResponseWriter, r *http.Request) {
	// An account without a password is for this machine's users, and a proxy on
	// this machine makes all of its clients look like those.
	password := r.PostFormValue("password")
	if password == "" && forwarded(r) {
		c.refuseLogin(w, r, "no password through a proxy at the console",
			"A login through a proxy needs an account with a password.")
		return
	}
	attempt, err := c.gate.Begin(r.Context(), r.PostFormValue("user"), peer(r))
	if err != nil {
		c.cfg.Log.Error("checking a login", "error", err)
		c.askLogin(w, r, http.StatusServiceUnavailable, "The accounts cannot be read now. The server's log says why.")
		return
	}
	account := attempt.Password(r.Context(), password)
	if account == nil {
		c.refuseLogin(w, r, "wrong user or password at the console", "The user or the password is wrong.")
		return
	}

	id := rand.Text()
	c.logins.Add(id, &login{
		account: account,
		ends:    time.Now().Add(loginLifetime),
		token:   rand.Text(),
		key:     []byte(rand.Text()),
	})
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

	account, err := accounts.Of(c.cfg.Service).Refresh(r.Context(), l.account)
	switch {
	case errors.Is(err, accounts.ErrNotFound):
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case !account.SamePassword(l.account):
		return nil, nil, nil
	}
	return l, account, nil
}

// authenticated serves those who are logged in, and sends all others to the login page.
func (c *Console) authenticated(serve handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l, account, err := c.identify(r)
		if err != nil {
			c.cfg.Log.Error("checking a login", "error", err)
			http.Error(w, "The accounts cannot be read now; the log says why", http.StatusServiceUnavailable)
			return
		}
		if l == nil {
			redirectToLogin(w, r)
			return
		}

		ctx := accounts.NewContext(r.Context(), account)
		req := &request{Request: r.WithContext(ctx), w: w, login: l, account: account}
		if err := req.checkToken(); err != nil {
			c.showError(req, err)
			return
		}
		if err := serve(req); err != nil {
			c.showError(req, err)
		}
	})
}

func redirectToLogin(w http.ResponseWriter, r *http.Request) {
	address := "/login"
	if r.Method == http.MethodGet && r.URL.RequestURI() != "/" {
		address = link(address, "next", r.URL.RequestURI())
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// checkToken refuses a form that was not drawn for the request's login.
func (r *request) checkToken() error {
	if r.Method != http.MethodPost {
		return nil
	}
	if subtle.ConstantTimeCompare([]byte(r.PostFormValue("token")), []byte(r.login.token)) != 1 {
		return fault.Errorf(accounts.ErrDenied,
			"the form is from an earlier login, or from another site; reload the page")
	}
	return nil
}
