"""Training a VAE: from nothing, from one of ours or OPTIMUS's, or from pretrained BERT and GPT-2."""
