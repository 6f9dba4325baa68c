package sqltext

// Tokens splits a text of MySQL's, up to the first place at which it cannot be read.
func Tokens(text string) []Token {
	lexer := NewLexer(text, Options{})
	var tokens []Token
	for {
		t, _ := lexer.Next() // An error gives an EOF token.
		if t.Kind == EOF {
			return tokens
		}
		tokens = append(tokens, t)
	}
}

// IsNamePart reports whether the token at an index is a word in a dotted name, and so to MySQL no keyword.
// The dot in a number such as 1.e3 or .5 joins no names.
func IsNamePart(tokens []Token, i int) bool {
	if tokens[i].Kind != Word {
		return false
	}
	if i >= 2 && tokens[i-1].Is(".") && tokens[i-2].IsName() {
		return true
	}
	beforeDot := i+2 < len(tokens) && tokens[i+1].Is(".") && !tokens[i+1].Spaced && !tokens[i+2].Spaced
	return beforeDot && (tokens[i+2].Kind == Word || tokens[i+2].Kind == QuotedName || tokens[i+2].Is("*"))
}
