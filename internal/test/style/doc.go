// Package style holds the habits of this code base that no linter knows, as tests.
package style
